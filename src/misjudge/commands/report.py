"""The Report that commands return: the data of results/, with the methods that render it."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from misjudge.render.folder import write_report
from misjudge.render.page import render_for_notebook
from misjudge.render.terminal import as_plain_text
from misjudge.results import storage
from misjudge.results.frame import as_frame
from misjudge.results.redaction import without_text
from misjudge.results.report import ReportData
from misjudge.results.uses import Use, assess
from misjudge.results.views import view_of


class Report(ReportData):
    """The result of a command: its findings, and how they were made. A notebook shows its page."""

    @property
    def conclusion(self) -> str:
        """The result in words."""
        return view_of(self).conclusion

    @property
    def uses(self) -> list[Use]:
        """Whether each `judge`, on each `dataset`, can be trusted for each `use`.

        `answer` is "yes", "no", "unsettled" or "untested", and `because` names the probes that
        failed or are still open.
        """
        return [each.as_use() for each in assess(self)]

    def assert_passes(self) -> None:
        """For a test: raises AssertionError, with the report, unless the gate passes."""
        __tracebackhide__ = True  # pytest then points at the caller's line.
        if self.gate != "pass":
            raise AssertionError(f"The gate's result is '{self.gate}'. {self}")

    def to_dict(self) -> dict[str, Any]:
        """What report.json holds."""
        return storage.to_dict(self, self.conclusion)

    def to_frame(self) -> pl.DataFrame:
        """The findings as a polars frame, as in findings.csv."""
        return as_frame(self.findings)

    def save(self, folder: str | os.PathLike[str], *, text: bool = True) -> None:
        """Writes what the command writes to `--out`, except the files of a training.

        With `text=False`, no case and no reply is quoted.
        """
        write_report(self if text else without_text(self), Path(folder).expanduser())

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Report":
        """Reads a folder that `save` wrote, or its report.json."""
        report = storage.load(Path(path).expanduser(), Report)
        return replace(report, trials=list(report.trials))

    def __str__(self) -> str:
        return as_plain_text(self)

    def _repr_html_(self) -> str:
        return render_for_notebook(self)

    def __repr__(self) -> str:
        return f"<Report of {len(self.findings)} findings: {self.conclusion}>"
