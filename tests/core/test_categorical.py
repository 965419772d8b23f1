from collections import Counter

import numpy as np
import pytest

from misjudge.core.categorical import Categorical, unique
from misjudge.core.trial_table import TrialTable

VALUES = ["b", None, "a", "b", "c", "a", "b"]


@pytest.mark.parametrize("codes", [[3, 0, 3, 7], [1, 0, 1], [10**9, 2], [-1, 4], [], ["b", "a"]])
def test_renumbering_is_that_of_numpy(codes):
    found, expected = unique(np.array(codes)), np.unique(codes, return_inverse=True)
    assert all(map(np.array_equal, found, expected))


def test_a_part_of_a_column_knows_only_its_own_values():
    part = Categorical.of(VALUES).take(np.array([5, 3, 2]))
    assert part.map(str.upper).tolist() == ["A", "B", "A"]
    assert list(part.counts().items()) == list(Counter("aba").items())
    assert {value: rows.tolist() for value, rows in part.groups().items()} == {
        "a": [0, 2],
        "b": [1],
    }


def test_columns_are_compared_by_value_and_not_by_code():
    one, other = Categorical.of(VALUES), Categorical.of(VALUES[::-1])
    both = list(zip(VALUES, VALUES[::-1], strict=True))
    assert one.equals(other).tolist() == [x == y for x, y in both]
    assert Categorical.zip(one, other).tolist() == both
    assert Categorical.of("cxa").rows_in(Categorical.of("abc")).tolist() == [2, -1, 0]


def test_a_score_is_one_value_however_it_was_written():
    table = TrialTable.from_lines([{"verdict": 7}, {"verdict": 7.0}, {"verdict": None}, {"x": 1}])
    assert table.categorical("verdict").counts() == {7.0: 2, None: 2}


def test_the_bytes_are_the_lines_even_where_a_line_lacks_the_first_key():
    table = TrialTable.from_lines([{"judge": "é", "case": "1"}, {"case": "2"}])
    assert b"".join(table.json_bytes()).decode() == '{"judge": "é", "case": "1"}\n{"case": "2"}\n'
