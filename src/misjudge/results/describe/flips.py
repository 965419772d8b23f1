"""The cases that flipped between two judges: counted, listed, and as a file."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from misjudge.analysis.flips import Flip, FlipKind
from misjudge.core.kinds import KINDS
from misjudge.core.text import as_text, listing
from misjudge.results.comparison import Matchup
from misjudge.results.frame import as_csv
from misjudge.results.numbers import few, plural
from misjudge.results.sections import Folded, Section, Table, Text, first_rows, grouped, visible

FILE = "flips.csv"
COLUMNS = (
    *("case", "flip", "probe", "variants", "before", "after", "expected"),
    *("judge_before", "judge_after", "dataset", "criterion"),
)
LEGEND = Text(
    f"{FILE} has every flip. Only inputs that both judges were sent are compared, and an edit that "
    "just repeats the flip of its unedited case is left out. Some edits have no label, even where "
    "their case has one. A judge that samples its replies also flips by chance.",
    link=FILE,
)
_WORDS: Mapping[FlipKind, str] = {
    "right_to_wrong": "right to wrong",
    "wrong_to_right": "wrong to right",
    "wrong_to_wrong": "wrong both times",
    "unlabelled": "changed with no label",
    "verdict_lost": "verdict lost",
    "verdict_gained": "verdict gained",
}
_OF_SCORES: Mapping[FlipKind, str] = {
    **_WORDS,
    "right_to_wrong": "further from the label",
    "wrong_to_right": "closer to the label",
    "wrong_to_wrong": "as far from the label",
}
_OPEN_ROWS, _MAX_VARIANTS, _ID_LENGTH = 12, 3, 24


def _words(matchup: Matchup) -> Mapping[FlipKind, str]:
    return _OF_SCORES if KINDS[matchup.task or ""].is_numeric else _WORDS


def _noun(matchup: Matchup) -> str:
    return "item" if KINDS[matchup.task or ""].has_items else "case"


def count(flips: Iterable[Flip], kind: FlipKind | None = None) -> int:
    """The cases among them."""
    return len({flip.case for flip in flips if kind in (None, flip.kind)})


def _each_way(flips: Sequence[Flip], matchup: Matchup) -> str:
    counts = {kind: count(flips, kind) for kind in _WORDS}
    return listing([f"{n:,} {_words(matchup)[kind]}" for kind, n in counts.items() if n])


def summary(matchup: Matchup) -> str:
    if matchup.flips is None:
        return ""
    noun, by_edit = _noun(matchup), grouped(matchup.flips, lambda flip: flip.is_unedited)
    text = f"No unedited {noun} flipped."
    if own := by_edit.get(True):
        ids = few([*dict.fromkeys(visible(flip.case, _ID_LENGTH) for flip in _worst_first(own))])
        cases = plural(count(own), f"unedited {noun}")
        text = f"{cases} flipped ({ids}): {_each_way(own, matchup)}."
    if edited := by_edit.get(False):
        probes, cases = few(list(_by_probe(edited))), plural(count(edited), noun)
        text += f" Under the edits of {probes}, {cases} flipped: {_each_way(edited, matchup)}."
    return text


def _worst_first(flips: Iterable[Flip]) -> list[Flip]:
    return sorted(flips, key=lambda flip: list(_WORDS).index(flip.kind))


def _by_probe(flips: Iterable[Flip]) -> dict[str, list[Flip]]:
    """The unedited cases come first, and then the probe with the most flips."""
    groups = grouped(flips, lambda flip: flip.probe).values()
    ranked = sorted(groups, key=lambda own: (not own[0].is_unedited, -count(own)))
    return {own[0].probe: own for own in ranked}


def groups(matchup: Matchup) -> int:
    return len({flip.probe for flip in matchup.flips or ()})


def sections(matchup: Matchup, limit: int) -> Iterator[Section]:
    """A table for the unedited cases and one for each probe, each of at most `limit` rows."""
    if not matchup.flips:
        yield summary(matchup)
    for probe, own in _by_probe(matchup.flips or ()).items():
        table = _table(_worst_first(own), matchup)
        shown = list(first_rows(table, limit, FILE))
        where = "Unedited" if own[0].is_unedited else f"Under {probe}"
        is_open = own[0].is_unedited and len(own) <= _OPEN_ROWS
        yield Folded(f"{where}: {_each_way(own, matchup)}", shown, is_open)


def _table(flips: Sequence[Flip], matchup: Matchup) -> Table:
    def row(flip: Flip) -> list[str]:
        verdicts = " → ".join(as_text(each) or "none" for each in (flip.before, flip.after))
        edits = [visible(each, 60) for each in flip.variants]
        more = few(edits, _MAX_VARIANTS) if edits else flip.text
        return [flip.case, _words(matchup)[flip.kind], verdicts, as_text(flip.expected), more]

    rows = list(map(row, flips))
    last = "Question | response" if flips[0].is_unedited else "Edits"
    header = [_noun(matchup).capitalize(), "Flip", "Verdict", "Should be", last]
    width = len(header) - (not any(own[-1] for own in rows))
    return Table(header[:width], [own[:width] for own in rows])


def as_file(matchups: Iterable[Matchup]) -> str:
    rows = (
        [
            *(flip.case, flip.kind, flip.probe, as_text(flip.variants or None)),
            *(flip.before, flip.after, flip.expected),
            *(matchup.before, matchup.after, matchup.dataset, matchup.criterion),
        ]
        for matchup in matchups
        for flip in matchup.flips or ()
    )
    return as_csv(COLUMNS, rows)
