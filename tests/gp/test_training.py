import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

import emulator as eis
from emulator import Caution, InputError
from emulator.emulation.ranges import around_runs
from emulator.gp import candidates

DATA = Path(__file__).parents[1] / "data"


def runs(count=30, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"gap, µm": rng.uniform(0.1, 0.5, count), "X1": rng.uniform(-1, 1, count)})
    return table.assign(y=np.exp(table["X1"]) / table["gap, µm"])


def error(model, output="y", scale=1.0):
    fresh = runs(100, 1).query("0.12 < `gap, µm` < 0.48")
    return np.abs(model(fresh)[output] / (scale * fresh["y"]) - 1).max()


@pytest.fixture(scope="module")
def model():
    return eis.train(runs(), outputs=["y"])


def test_columns_go_by_name(model):
    table = runs(5, 2)
    shuffled = table[["y", "X1", "gap, µm"]].rename(columns={"X1": " x1"}).assign(site="a")
    assert model(shuffled).equals(model(table))
    assert list(model.predict(shuffled)) == ["y_observed", "X1", "gap, µm", "site", "y", "y_sd", "y_low", "y_high"]
    assert model({"X1": 0, "gap, µm": 0.25})["y"].item() == pytest.approx(4, rel=1e-3)


def test_a_counter_a_constant_and_repeats_are_named_and_do_no_harm():
    table = pd.concat([runs(), runs().head(3)], ignore_index=True).assign(voltage=5.0)
    with pytest.warns(Caution) as notes:
        model = eis.train(table.assign(run=np.arange(33) + 1), outputs=["y"])
    said = " ".join(str(note.message) for note in notes)
    assert all(words in said for words in ("counts the rows: run", "voltage is 5", "once: 30, 31, 32"))
    assert model.inputs == ("gap, µm", "X1")
    assert error(model) < 1e-3
    with pytest.raises(InputError, match=r"row 0, column 'voltage': this is 6, but it is fixed at 5"):
        model(table.assign(voltage=6.0))


def test_a_collinear_input_is_named():
    table = runs().assign(area=lambda t: t["gap, µm"] ** 2)
    with pytest.warns(Caution, match="gap, µm, area are collinear"):
        model = eis.train(table, outputs=["y"])
    assert model.validation["q2"].item() > 0.999


def test_outputs_of_any_scale_sign_or_none():
    table = runs().assign(huge=lambda t: 1e9 * t.y, tiny=lambda t: -1e-12 * t.y, flat=lambda t: 7 / t.y * t.y)
    model = eis.train(table, outputs=["huge", "tiny", "flat"], exclude=["y"])
    assert max(error(model, "huge", 1e9), error(model, "tiny", -1e-12)) < 1e-3
    assert model.predict(runs(1))[["flat", "flat_sd", "flat_low"]].iloc[0].tolist() == pytest.approx([7, 0, 7])
    assert model.validation["note"].tolist() == ["", "", "constant"]
    assert model.draw(0)(runs(3))["flat"].to_numpy() == pytest.approx(7)


def test_failed_runs_are_left_out_of_their_output_only():
    table = runs().assign(other=lambda t: t.y)
    table.loc[[4, 9], "y"] = [np.nan, np.inf]
    with pytest.warns(Caution, match="y: failed runs .* rows 4, 9"):
        model = eis.train(table, outputs=["y", "other"])
    assert model.validation["runs"].tolist() == [28, 30]
    assert error(model) < 1e-3


def test_noise_is_named_as_poorly_emulated_in_every_later_result():
    model = eis.train(runs().assign(y=np.random.default_rng(0).normal(size=30)), outputs=["y"])
    assert model.validation["note"].item().startswith("poorly emulated")
    with pytest.warns(Caution, match="y is poorly emulated"):
        model.predict(runs(1))
    with pytest.warns(Caution):
        later = [eis.cohort(model, 5), eis.sensitivity_analysis(model, tolerance=0.05).indices]
    assert all(table["note"].astype(str).str.contains("y is poorly").all() for table in later)


@pytest.mark.parametrize("failures", [{1}, {2, 3, 5, 8, 13}])
def test_a_restart_that_fails_is_passed_over(monkeypatch, failures):
    calls, fit = iter(range(1, 1000)), candidates.fit

    def unreliable(*arguments):
        if next(calls) in failures:
            raise np.linalg.LinAlgError
        return fit(*arguments)

    monkeypatch.setattr(candidates, "fit", unreliable)
    assert error(eis.train(runs(), outputs=["y"])) < 0.02


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (runs(4), {}, "4 usable runs, and needs at least 5"),
        (runs().assign(y=np.nan), {}, "y has 0 usable runs"),
        (runs(), {"outputs": []}, "name the outputs with --output"),
        (runs(), {"outputs": ["why"]}, "no column 'why'"),
        (runs(), {"inputs": ["y"]}, "'y' is an input"),
        (runs().replace({"X1": {runs().X1[3]: "O.5"}}), {}, "row 3, column 'X1': 'O.5' is not a number"),
        (runs(5001), {}, "5,001 training runs is past the limit"),
    ],
)
def test_unusable_tables_are_refused(table, options, message):
    with pytest.raises(InputError, match=message):
        eis.train(table, **{"outputs": ["y"]} | options)


def test_our_own_outputs_never_become_inputs():
    model = eis.train(eis.load_runs("parathyroid").head(20), outputs=["Z1"])
    assert model.inputs == ("x_cell_um", "y_cell_um", "d_ecs_um", "d_para_mm")
    with pytest.raises(InputError, match=r"column 'd_fascia_mm'.*fixed at 0"):
        model(model.runs.assign(d_fascia_mm=0.4))


def test_columns_are_not_mistaken_by_their_names():
    table = runs().rename(columns={"gap, µm": "y_low", "X1": "y_high"})
    assert eis.train(table, outputs=["y"]).inputs == ("y_low", "y_high")
    spectrum = runs().assign(**dict.fromkeys(["Z1", "Z14", "Z20", "fmid"], 1.0))
    assert eis.train(spectrum).outputs == ("Z1", "Z20", "fmid")


def test_runs_must_belong_to_their_study():
    table = eis.load_runs("parathyroid-fascia").head(20)
    with pytest.raises(InputError, match=r"column 'd_fascia_mm'.*fixed at 0 in the study"):
        eis.train(table, "parathyroid")
    with pytest.raises(InputError, match=r"column 'd_ecs_um'.*outside the study's range"):
        eis.train(table.assign(d_ecs_um=table.d_ecs_um / 1000), "parathyroid-fascia")


def test_inputs_beyond_the_runs_are_refused_unless_asked_for(model):
    table = runs(3).set_axis([7, 8, 9])
    table.loc[8, "gap, µm"] = 0.0003
    with pytest.raises(InputError, match=r"row 8, column 'gap, µm': 0\.0003 is outside"):
        model(table)
    assert np.isfinite(model(table, extrapolate=True)["y"]).all()
    with pytest.raises(InputError, match="must be above 0"):
        model(table * -1, extrapolate=True)


@given(st.floats(1e-6, 1e6), st.floats(1.01, 150), st.integers(8, 500), st.sampled_from([1, -1]))
def test_a_slip_of_units_is_outside_any_range(low, ratio, count, sign):
    values = sign * np.linspace(low, low * ratio, count)
    least, most = around_runs(values)
    assert ((least < values) & (values < most)).all()
    assert not ((least <= np.outer([1e-3, 1e3], values)) & (np.outer([1e-3, 1e3], values) <= most)).any()


def test_validation_on_fresh_runs_matches_a_calculation_by_hand(model):
    fresh = runs(50, 3).assign(y=lambda t: t.y * np.random.default_rng(0).lognormal(0, 1e-4, 50))
    predicted, scores = model.predict(fresh), eis.validate(model, fresh).scores.iloc[0]
    miss = predicted.y - fresh.y
    assert scores["rmse"] == pytest.approx(np.sqrt(np.mean(miss**2)))
    assert scores["relative_rmse"] == pytest.approx(np.sqrt(np.mean((miss / fresh.y) ** 2)))
    assert 1 - scores["q2"] == pytest.approx(np.mean(miss**2) / fresh.y.var(ddof=0), rel=1e-3)
    assert scores["coverage"] == fresh.y.between(predicted.y_low, predicted.y_high).mean()
    with pytest.warns(Caution, match="30 of these 30 runs are at inputs that the emulator was trained on"):
        eis.validate(model, runs())


def test_next_runs_fill_a_hole():
    table = runs(60).assign(y=lambda t: np.sin(6 * t.X1) + np.cos(20 * t["gap, µm"]))
    model = eis.train(table[table.X1.abs() > 0.45], outputs=["y"])
    with pytest.warns(Caution, match="independent"):
        proposed = eis.next_runs(model, 4)
    assert abs(proposed.X1[0]) < 0.3
    assert proposed.X1.is_unique


def test_a_saved_emulator_predicts_the_same_in_a_new_process(model, tmp_path):
    eis.save_emulator(model, tmp_path / "m.json")
    code = "import emulator, sys; m = emulator.load_emulator('m.json'); print(repr(m(m.runs).y.sum().item()))"
    code += "; assert not {'GPy', 'sklearn', 'matplotlib'} & set(sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert float(printed.stdout) == model(model.runs).y.sum()


def test_format_1_still_opens():
    """The file holds y = exp(b) / a, a constant, and their study. It is never regenerated."""
    model = eis.load_emulator(DATA / "released/constant.json")
    row = model.predict({"a": 0.25, "b": 0.5}).iloc[0]
    assert row.y_low < np.exp(0.5) / 0.25 < row.y_high < 1.01 * row.y_low
    assert (row.flat, model.study.inputs["c"], model.validation["q2"][0] > 0.999) == (7, 2, True)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:500], "damaged"),
        (lambda text: text.replace('"trend":', '"trend":1', 1), "damaged"),
        (lambda text: text.replace('"version":1', '"version":2'), "newer"),
        (lambda text: "[1, 2]", "not an emulator"),
    ],
)
def test_damaged_and_newer_files_say_so(tmp_path, damage, message):
    text = (DATA / "released/constant.json").read_text()
    (tmp_path / "m.json").write_text(json.dumps(json.loads(text), indent=1))
    assert eis.load_emulator(tmp_path / "m.json").outputs == ("y", "flat")
    (tmp_path / "m.json").write_text(damage(text))
    with pytest.raises(InputError, match=message):
        eis.load_emulator(tmp_path / "m.json")


def test_regressor_follows_scikit_learn():
    table, regressor = runs(), eis.EmulatorRegressor()
    X, y = table[["gap, µm", "X1"]], table["y"]
    with pytest.raises(NotFittedError):
        regressor.predict(X)
    assert cross_val_score(clone(regressor), X, y, cv=3).min() > 0.999
    mean, sd = regressor.fit(X, y).predict(X[["X1", "gap, µm"]], return_std=True)
    assert (mean.name, sd.name) == ("y", "y")
    assert mean.to_numpy() == pytest.approx(y, rel=1e-3)
    assert list(clone(regressor).fit(X, table[["y"]]).predict(X)) == ["y"]
    assert clone(regressor).fit(X.to_numpy(), y.to_numpy()).predict(X.to_numpy()) == pytest.approx(mean)


def test_a_counter_is_found_even_where_rows_repeat():
    table = runs().sort_values("y").assign(run=np.arange(30) + 1)
    with pytest.warns(Caution):
        found = eis.correlate(pd.concat([table, table.head(2)]), outputs="y")
    assert (set(found["input"]), set(found["samples"])) == ({"gap, µm", "X1"}, {32})


def test_runs_at_other_frequencies_are_refused():
    table = eis.load_runs("parathyroid").head(20).drop(columns="instrument").assign(Z15=1.0)
    for attempt in (
        lambda: eis.train(table, "parathyroid"),
        lambda: eis.validate(eis.load_emulator("parathyroid"), table),
    ):
        with pytest.raises(InputError, match="Z1 to Z15"):
            attempt()
