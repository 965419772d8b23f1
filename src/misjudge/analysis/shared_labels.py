"""The labels of the cases that have several raters, as the arrays that the alt-test takes."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from misjudge.core import Note
from misjudge.core.arrays import Floats
from misjudge.data.importers.imported import Imported
from misjudge.stats import alt_test, means
from misjudge.stats.alt_test import LeaveOneOut
from misjudge.stats.estimate import difference

# The cases with one rater differ from the rest if the judge's error surely does, by this much.
_LEAST_GAP, _FALSE_ALARMS = 0.05, 0.01


class SharedLabels:
    def __init__(self, data: Imported) -> None:
        self.data, task = data, data.task
        votes = data.votes.unique(["case", "rater"], keep="last", maintain_order=True)
        self._repeats = len(data.votes) - len(votes)
        self.raters: list[str] = votes["rater"].unique().sort().to_list()
        self._cases = votes["case"].to_numpy()
        self._raters = votes["rater"].cast(pl.Enum(self.raters)).to_physical().to_numpy()
        self._is_shared = np.bincount(self._cases)[self._cases] > 1
        self._codes = {} if task.is_numeric else {x: code for code, x in enumerate(task.values)}
        # A tie is no side.
        self.sides = np.array([code for x, code in self._codes.items() if x in task.sides])
        labels = votes["value"]
        labels = labels.replace_strict(self._codes) if self._codes else labels
        self._labels = labels.cast(pl.Float64).to_numpy()

    @staticmethod
    def of(data: Imported) -> "SharedLabels | None":
        """None unless some case has two raters."""
        if data.votes["case"].n_unique() == len(data.votes):
            return None
        shared = SharedLabels(data)
        return shared if shared._is_shared.any() else None

    def notes(self) -> Iterator[Note]:
        if self._repeats:
            text = (
                "Where a rater labels a case again ({count:,} in all), the alt-test takes the last."
            )
            yield Note("rater_repeats", text, count=self._repeats)
        numbers = {str(number + 1) for number in range(len(self.raters))}
        if "rater" not in self.data.columns.of_field and {*self.raters} == numbers:
            yield Note(
                "raters_anonymous",
                "The raters have no names, so the alt-test takes each place in a list of labels "
                "for one rater. That is fair only if the order doesn't depend on the labels.",
            )

    def _verdicts(self, judge: str) -> Floats:
        """The verdict beside each label. For a pair it is that of both orders."""
        values = self.data.verdict_values(judge, "both")
        if not self._codes:
            return np.asarray(values[self._cases], float)
        matches = [values == each for each in self._codes]
        return np.take(np.select(matches, list(self._codes.values()), np.nan), self._cases)

    def leave_one_out(self, judge: str) -> LeaveOneOut:
        kept = self._is_shared & self.data.asked(judge)[self._cases]
        cases = self._cases[kept]
        return alt_test.leave_one_out(
            cases,
            self._raters[kept].astype(np.intp),
            self._labels[kept],
            self._verdicts(judge)[kept],
            self.data.sample(judge).clusters[cases],
            numeric=self.data.task.is_numeric,
        )

    def unequal_errors(self, judge: str) -> tuple[float, float] | None:
        """The judge's error on the cases with several raters and with one, if those differ.

        They do if a second rater was called in just for the hard or the disputed cases.
        """
        if self._is_shared.all():
            return None
        gaps = abs(self._verdicts(judge) - self._labels)
        errors = np.sign(gaps) if self._codes else gaps / self.data.task.span
        clusters = self.data.sample(judge).clusters[self._cases]
        groups = [own & ~np.isnan(errors) for own in (self._is_shared, ~self._is_shared)]
        if not all(own.any() for own in groups):
            return None
        shared, single = (means.mean(errors[own], clusters[own], (0, 1)) for own in groups)
        low, high = difference(shared, single).interval(_FALSE_ALARMS)
        is_unequal = low * high > 0 and abs(shared.value - single.value) > _LEAST_GAP
        return (shared.value, single.value) if is_unequal else None
