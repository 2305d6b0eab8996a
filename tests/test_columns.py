import numpy as np
import pandas as pd
import pytest

from emulator.core.errors import InputError
from emulator.tables.columns import find_column, keep_observed, numeric, numeric_columns, respell
from emulator.tables.roles import Role, column_roles


def named(*names):
    return pd.DataFrame([np.arange(len(names), dtype=float)], columns=list(names))


def test_an_exact_name_wins_and_then_case_and_spaces_are_ignored():
    table = named("k", "K", "Max IP", "D Ecs um")
    assert [find_column(table, name) for name in ("K", "maxip", "d_ecs_um")] == ["K", "Max IP", "D Ecs um"]


def test_a_missing_or_ambiguous_name_is_explained():
    with pytest.raises(InputError, match="Did you mean 'tissue'"):
        find_column(named("tissue", "Z1"), "tisue")
    with pytest.raises(InputError, match="'Ab', 'aB'"):
        find_column(named("Ab", "aB"), "ab")
    with pytest.raises(InputError, match="'a', 'a'"):
        numeric(named("a", "a"), ["a"])


def test_one_column_never_stands_for_two_names():
    assert list(respell(named("k", "z 1", "other"), ["K", "k", "Z1", "absent"])) == ["k", "Z1", "other"]
    with pytest.raises(InputError, match="no column 'K'"):
        numeric(named("k"), ["k", "K"])


def test_observed_columns_make_way_without_clashing():
    table = keep_observed(named("y", "y_observed", "x"), ["y", "z"])
    assert list(table) == ["y_observed_observed", "y_observed", "x"]


@pytest.mark.parametrize("dtype", [float, int, "Int64", object, "str", "category"])
def test_numbers_come_out_in_the_order_asked_as_a_copy(dtype):
    table = pd.DataFrame({"a": [1, 2], "b": [3, 4]}).astype(dtype)
    values = numeric(table, ["b", "a"])
    assert values.dtype == float
    assert values.tolist() == [[3, 1], [4, 2]]
    values[:] = 0
    assert numeric(table, ["A"]).tolist() == [[1], [2]]


@pytest.mark.parametrize(
    ("cell", "message"),
    [(np.nan, "the cell is empty"), (np.inf, "'inf' is not a finite number"), ("5 um", "'5 um' is not a number")],
)
def test_a_bad_cell_is_named(cell, message):
    with pytest.raises(InputError, match=f"row 9, column 'x': {message}"):
        numeric(pd.DataFrame({"x": [1.0, cell]}, index=[2, 9]), ["x"])


def test_blanks_may_be_allowed_but_words_may_not():
    table = pd.DataFrame({"x": ["0.1", " ", None, "N/A", "-inf"], "y": ["1", "", "2", "#DIV/0!", "3"]})
    np.testing.assert_array_equal(numeric(table, ["x"], allow_blank=True).ravel(), [0.1, *[np.nan] * 3, -np.inf])
    with pytest.raises(InputError, match="row 3, column 'y': '#DIV/0!'"):
        numeric(table, ["y"], allow_blank=True)


def test_a_slip_does_not_make_a_numeric_column_text():
    table = pd.DataFrame(
        {"x": [1, 2, 3], "slip": ["1.5", "2.O", "3"], "id": ["007", "008", "010"], "t": list("abc"), "void": np.nan}
    )
    assert numeric_columns(table) == ["x", "slip"]


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("anything", [0, 1, 2, 3, 4], True),
        ("Case #", [7, 2, 40, 3, 1], True),
        ("Idx", [3.0, 1.0, 9.0], True),
        ("run_id", [1003, 1001], True),
        ("run", [3, 1, 2, 5], True),
        ("n", [100, 250, 730], False),
        ("age", [31, 45, 27, 60, 52], False),
        ("index", [1.33, 1.5, 1.41], False),
        ("id", [1, 1, 2, 2], True),
        ("id", ["a", "b"], True),
    ],
)
def test_row_numbers_are_known_by_name_and_values(name, values, expected):
    assert (column_roles(pd.DataFrame({name: values}))[name] is Role.IDENTIFIER) is expected
