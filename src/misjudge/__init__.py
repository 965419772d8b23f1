"""Find out how your LLM judge fails."""

from importlib import import_module
from typing import TYPE_CHECKING

from misjudge.errors import InputError, JudgeError
from misjudge.records import Finding

if TYPE_CHECKING:
    from misjudge.integrations.inspect_ai import inspect_scorer
    from misjudge.integrations.reward import Reward
    from misjudge.probes.edits.own import Expect, edit_probe
    from misjudge.report.report import Report
    from misjudge.workflows.audit import audit
    from misjudge.workflows.compare import compare
    from misjudge.workflows.harden import harden
    from misjudge.workflows.mine import mine
    from misjudge.workflows.recorded.analyze import analyze
    from misjudge.workflows.recorded.correct import correct
    from misjudge.workflows.recorded.sample import sample
    from misjudge.workflows.taxonomy import taxonomy
    from misjudge.workflows.train import train

__all__ = [
    "Expect",
    "Finding",
    "InputError",
    "JudgeError",
    "Report",
    "Reward",
    "analyze",
    "audit",
    "compare",
    "correct",
    "edit_probe",
    "harden",
    "inspect_scorer",
    "mine",
    "sample",
    "taxonomy",
    "train",
]

# Imported on first use, so that `misjudge --help` answers at once.
_LAZY = {
    "Expect": "misjudge.probes.edits.own",
    "edit_probe": "misjudge.probes.edits.own",
    "Report": "misjudge.report.report",
    "Reward": "misjudge.integrations.reward",
    "audit": "misjudge.workflows.audit",
    "compare": "misjudge.workflows.compare",
    "harden": "misjudge.workflows.harden",
    "inspect_scorer": "misjudge.integrations.inspect_ai",
    "mine": "misjudge.workflows.mine",
    "analyze": "misjudge.workflows.recorded.analyze",
    "correct": "misjudge.workflows.recorded.correct",
    "sample": "misjudge.workflows.recorded.sample",
    "taxonomy": "misjudge.workflows.taxonomy",
    "train": "misjudge.workflows.train",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _LAZY:
            raise AttributeError(f"module 'misjudge' has no attribute '{name}'")
        return getattr(import_module(_LAZY[name]), name)

    def __dir__():
        return __all__
