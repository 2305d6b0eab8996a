import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import emulator as eis


def runs(count=60, seed=0):
    table = pd.DataFrame(np.random.default_rng(seed).uniform(size=(count, 3)), columns=["a", "b", "c"])
    return table.assign(y=np.exp(2 * table.a) * (1 + table.b))


def used(table, outputs="y", **options):
    return eis.correlate(table, outputs=outputs, **options).groupby("output")["samples"].first().tolist()


@given(
    st.sampled_from([-1, -99, -999, 9999, -999.9, 1e30, -1.7e308]), st.integers(1, 30), st.sampled_from([0.01, 1, 50])
)
def test_a_coded_failure_is_left_out(code, count, scale):
    table = runs().assign(y=lambda t: (scale * t.y).mask(t.index < count, code))
    with pytest.warns(eis.Caution) as said:
        assert used(table) == [60 - count]
    assert str(said[0].message).startswith(f"{count} runs have failed")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "output",
    [
        lambda t: (t.y - 4).clip(lower=0),
        lambda t: t.y.where(t.c > 0.4, 0),
        lambda t: (t.y / 3 - 2).clip(lower=-1),
        lambda t: np.sign(t.a - 0.5),
        lambda t: np.floor(t.y) - 2,
        lambda t: 10 ** (30 * t.a),
    ],
    ids=["cut at 0", "often 0", "cut at -1", "a sign", "whole numbers", "vast"],
)
def test_a_true_output_is_no_failure(output):
    assert used(runs().assign(y=output)) == [60]


@pytest.mark.filterwarnings("ignore::emulator.Caution")
def test_a_code_among_true_values_needs_the_users_word():
    table = runs().assign(y=lambda t: (t.y - 5).mask(t.index < 10, -1))
    with pytest.raises(eis.InputError, match=r"y is exactly -1 in 10 runs.*--failed=-1"):
        used(table)
    assert (used(table, failed=[-1]), used(table, failed=[])) == ([50], [60])
    assert used(table.assign(z=runs().y.mask(table.index < 10, -1)), ["y", "z"], exclude=[], failed=[-1]) == [50, 50]


@given(st.permutations(["y", "flow"]), st.booleans(), st.integers(30, 200), st.integers(0, 99))
def test_another_output_is_never_taken_for_an_input(outputs, first, count, seed):
    table = runs(count, seed).assign(flow=lambda t: (1 + t.b) / (0.7 + t.c))
    table = table[[*outputs, *"abc"] if first else [*"abc", *outputs]]
    with pytest.raises(eis.InputError, match="'flow' may be among the simulator's outputs"):
        used(table)
    assert used(table, exclude="flow") == used(table, inputs=list("abc")) == [count]


@given(st.permutations([*"abcy"]), st.integers(8, 100), st.integers(0, 99))
def test_free_inputs_run_in_any_order(columns, count, seed):
    assert set(eis.correlate(runs(count, seed)[columns], outputs="y")["input"]) == set("abc")


@pytest.mark.parametrize("code", [-2, -32768, 1e6])
def test_an_unusual_code_is_asked_about(code):
    with pytest.raises(eis.InputError, match="in 8 runs"):
        used(runs().assign(y=lambda t: t.y.mask(t.index < 8, code)))


@pytest.mark.parametrize("other", [lambda t: (10 * t.a + 3 * t.b).round(), lambda t: 2 * t.a + t.c])
def test_a_count_or_a_sum_after_the_output_is_no_input(other):
    with pytest.raises(eis.InputError, match="'z' may be"):
        used(runs().assign(z=other))


@pytest.mark.filterwarnings("ignore:Rows that sum up")
@pytest.mark.parametrize("names", [["AVERAGE", "STDEV.S"], ["Mean", "St Dev"], None])
def test_a_footer_is_no_run(tmp_path, names):
    footer = runs().describe() if names is None else runs().agg(["mean", "std"]).set_axis(names)
    pd.concat([runs(), footer]).to_csv(tmp_path / "t.csv", index_label="run")
    assert used(tmp_path / "t.csv") == [60]
