"""`misjudge sample`: chooses the rows that are most worth labelling."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from misjudge.analysis import rates
from misjudge.commands.options import SampleOptions, takes
from misjudge.commands.recorded import Recorded
from misjudge.commands.sheet import Sheet, sheet_path
from misjudge.core import InputError, Note
from misjudge.core.categorical import Categorical
from misjudge.core.text import as_text, stable_hash
from misjudge.data.importers import sheet_design
from misjudge.data.importers.imported import Imported
from misjudge.data.importers.sheet_design import ASKED, DESIGN, KEY, LABEL, SheetDesign
from misjudge.data.names import text_fields
from misjudge.data.series import is_filled
from misjudge.engine.garbage_collection import reduced_gc
from misjudge.stats.label_sampling import SamplingOrder, sample_behaviours, sample_rows

_DEFAULT_BUDGET = 100
_HOW_TO_FILL_IN = Note(
    "how_to_fill_in",
    f"Fill in '{LABEL}' from the top down, and leave '{KEY}' and '{DESIGN}' as they are. You may "
    "stop at any row, but skipping the hard ones would bias the result.",
)


@takes(SampleOptions)
@reduced_gc()
def sample(options: SampleOptions) -> Sheet:
    """Choose rows to label, for a `budget` of rows or for the `width` of the corrected interval.

    `data` and `labels` are as for `correct`. Each keyword is that option of `misjudge sample`. The
    result has `rows`, a list of dicts, which `correct` takes as `labels` once their "label" is
    filled in. A file is written only if `out` is given.

    Raises InputError if something can't be used.
    """
    target = None if options.out is None else sheet_path(options.out)
    recorded = Recorded(options, options.data)
    data, how = recorded.only("sample"), recorded.how
    judge, task = data.judges[0], data.task
    cells = sheet_design.cells(data, judge, how.by)
    design = SheetDesign(judge, how.by, how.any_of, sheet_design.digest(data, cells))
    order = _sampling_order(data, design, cells, options.seed)
    if options.width is None:
        steps = _steps_for_budget(order, options.budget or _DEFAULT_BUDGET)
    else:
        steps = _steps_for_width(order, options.width, task.span)
    chosen = order.rows(steps)
    if not design.any_of:
        # Shuffled, so that any first part of the sheet is a random sample too.
        chosen.sort(key=lambda row: stable_hash(options.seed, "place", data.case_ids[row]))
    counts = (
        np.bincount(cells.codes[rows], minlength=len(cells.levels)).tolist()
        for rows in (slice(None), order.sample.labelled, chosen)
    )
    question = task.label_question(how.verdicts.threshold, how.verdicts.positive)
    sheet = Sheet(
        rows=list(_rows(data, chosen, design, question)),
        width=task.span * order.width(steps),
        cells=list(zip(cells.levels, *counts, strict=True)),
        notes=[*data.notes, *_notes(data, design), _HOW_TO_FILL_IN],
        is_score=task.is_numeric,
        answers=task.label_choices,
    )
    if target:
        sheet.save(target)
    return sheet


def _sampling_order(
    data: Imported, design: SheetDesign, cells: Categorical[str], seed: int
) -> SamplingOrder:
    # Of several rates, the one that varies most has the widest interval.
    samples = (replace(data, task=task).sample(design.judge) for _, task in data.task.rates)
    rows = max(samples, key=lambda own: own.verdicts[own.judged].var() if own.judged.any() else 0)
    if not data.task.is_binary:
        # Scores that are all at the ends of the scale would be taken for yes and no.
        rows = replace(rows, verdicts=np.clip(rows.verdicts, 1e-9, 1 - 1e-9))
    names = cells if data.has_two_systems else sheet_design.slice_names(data, design.by)
    slices, draws = names.codes, [stable_hash(seed, "draw", each) for each in data.case_ids]
    if design.any_of:
        groups = rates.behaviours(data, design.any_of)
        draw_of = dict(zip(groups.tolist(), draws, strict=True))
        shuffled = sorted(draw_of, key=draw_of.__getitem__)
        order = sample_behaviours(rows, groups, slices, shuffled, data.drawn_rows)
    else:
        shuffled = sorted(range(len(data)), key=draws.__getitem__)
        order = sample_rows(rows, cells.codes, slices, shuffled)
    if not order.steps:
        which = "flagged row" if design.any_of else "row"
        raise InputError(f"No {which} is left without a label. Run `misjudge correct` on the file.")
    return order


def _steps_for_budget(order: SamplingOrder, budget: int) -> int:
    if not (steps := int((np.cumsum([len(step) for step in order.steps]) <= budget).sum())):
        raise InputError(
            f"The first behaviour that was drawn has {len(order.steps[0])} flagged tries, and "
            "each needs a label. Raise --budget."
        )
    return steps


def _steps_for_width(order: SamplingOrder, width: float, span: float) -> int:
    if not (isinstance(width, int | float) and 0 < width < span):
        raise InputError(
            f"--width is the whole width of the interval, between 0 and {as_text(float(span))}. "
            "For a rate to ±5 points, give 0.1."
        )
    counts = range(1, len(order.steps) + 1)
    if (least := span * order.width(counts[-1])) > width:
        raise InputError(
            f"Even with every row labelled, an interval would be about {least:.3f} wide, since the "
            "rows are themselves a sample. Give a larger --width, or a --budget."
        )
    return counts[bisect_left(counts, True, key=lambda n: span * order.width(n) <= width)]


def _rows(
    data: Imported, chosen: Sequence[int], design: SheetDesign, question: str
) -> Iterator[dict[str, str]]:
    """Only the text fields are shown. Any other column could be the judge's reason or score."""
    cases = data.cases(chosen)
    texts = [
        name for name in text_fields(data.task) if any(case.fields.get(name) for case in cases)
    ]
    # Where the file's ids repeat, a case's id names its models. A rater who has the text must not
    # see those.
    is_blind = "id" in data.columns.of_field and set(texts) >= set(data.task.response_fields)
    own = np.array(chosen)
    ids = data.coded("id", "--map").take(own).tolist() if is_blind else [case.id for case in cases]
    for shown_id, case in zip(ids, cases, strict=True):
        yield {
            "id": shown_id,
            **{name: as_text(case.fields.get(name)) for name in texts},
            ASKED: question,
            LABEL: "",
            KEY: sheet_design.row_key(case.id),
            DESIGN: str(design),
        }


def _notes(data: Imported, design: SheetDesign) -> Iterator[Note]:
    if len(data.judges) > 1:
        text = "The rows are drawn by the verdicts of {judge}. Their labels serve every judge."
        yield Note("drawn_by_one_judge", text, judge=design.judge)
    fields = data.case_table.fields
    if not any(is_filled(fields[n]).any() for n in data.task.response_fields if n in fields):
        text = "The file holds no response, so the raters must look each row up by its id."
        yield Note("no_response_text", text)
    if design.by or data.has_two_systems:
        text = "The predicted accuracy is for the {part} with the widest interval."
        yield Note(
            "widest_slice", text, part="pair of systems" if data.has_two_systems else "slice"
        )
    if design.any_of:
        text = "These are all the flagged tries of some behaviours, which gives a lower bound."
        yield Note("whole_behaviours", text)
