"""Classifiers that are saved, applied to new rows, and silent where they have no grounds."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from emulator.core.errors import InputError
from emulator.separability import (
    CLASSIFIERS,
    apply,
    call_blind,
    classify,
    load_classifiers,
    make_classifier,
    save_classifiers,
    steps,
)

pytestmark = pytest.mark.filterwarnings("error")

INDICES = ["Z1", "Z14", "fmid"]
STORED = Path(__file__).parents[1] / "data" / "classifiers"


def quickly(table, **options):
    return classify(table, **{"label": "tissue", "classifiers": ["logistic"], **options})


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_plain_steps_give_what_scikit_learn_gives(rng, name, count):
    y = np.arange(190) % count
    values = np.exp(rng.normal(size=(190, 4)) + np.outer(y, [1, 0, -1, 0])) * [300, -20, 2e5, 1] - [0, 0, 0, 1]
    values[rng.random(values.shape) < 0.03] = np.nan
    model = make_classifier(name, members=["knn", "tree", "qda"]).fit(values[:90], y[:90])
    np.testing.assert_allclose(steps.run(steps.of(model), values[90:]), model.predict_proba(values[90:]), atol=1e-12)


@pytest.mark.parametrize("options", [{"classifiers": CLASSIFIERS, "folds": 2}, {"ratios": True}, {"prevalence": 0.1}])
def test_a_saved_file_gives_exactly_the_blind_calls(cohort, tmp_path, options):
    trained, new = quickly(cohort[::2], **options), cohort[1::2]
    save_classifiers(trained, tmp_path / "kept.json")
    applied, blind = apply(tmp_path / "kept.json", new), call_blind(trained, new)
    pd.testing.assert_frame_equal(applied.predictions, blind.predictions, check_exact=True)
    pd.testing.assert_frame_equal(applied.scores, blind.scores, check_exact=True)


def test_a_saved_file_keeps_the_rule_and_its_threshold(glands, tmp_path):
    trained = quickly(glands[:240], rule="top", sensitivity=0.9)
    save_classifiers(trained, tmp_path / "kept.json")
    new = glands[240:].drop(columns="tissue")
    applied = apply(tmp_path / "kept.json", new)
    pd.testing.assert_frame_equal(applied.votes, call_blind(trained, new).votes, check_exact=True)
    assert applied.predictions["logistic_vote"][::4].tolist() == applied.votes.query("rule == 'top'")["call"].tolist()


def test_format_1_opens_and_gives_the_same_calls():
    expected = pd.read_csv(STORED / "calls.csv")
    added = expected.filter(regex="_(probability|call)$").columns
    found = apply(STORED / "format1.json", expected.drop(columns=[*added, "note"])).predictions
    pd.testing.assert_frame_equal(found[added], expected[added], check_dtype=False, rtol=1e-9)


def test_only_the_named_classifiers_hold_rows_and_none_holds_a_name(cohort, tmp_path):
    cohort["patient"] = [f"Secret{k}" for k in range(80)]
    trained = quickly(cohort, classifiers=CLASSIFIERS, folds=2)
    save_classifiers(trained, tmp_path / "kept.json")
    assert load_classifiers(tmp_path / "kept.json").holding_rows == ["svm", "knn", "vote", "blend"]
    assert "secret" not in (tmp_path / "kept.json").read_text().lower()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "kept.json"),
        (lambda text: json.dumps(json.loads(text) | {"version": 99}), "99"),
        (lambda text: text.replace('"parathyroid"', '"thyroid"'), "kept.json"),
        (lambda text: "[]", "kept.json"),
    ],
)
def test_a_damaged_file_is_refused(cohort, tmp_path, change, message):
    save_classifiers(quickly(cohort), path := tmp_path / "kept.json")
    path.write_text(change(path.read_text()))
    with pytest.raises(InputError, match=message):
        apply(path, cohort)


@pytest.mark.parametrize(
    ("change", "note"),
    [
        (lambda rows: rows.assign(fmid=rows["fmid"] / 1000), "fmid is far outside"),
        (lambda rows: rows.assign(Z1=rows["Z1"] * 1000), "Z1 is far outside"),
        (lambda rows: rows.assign(Z1=rows["Z14"] / 3, Z14=rows["Z1"] * 3), "no call"),
        (lambda rows: rows.assign(Z1=np.nan, Z14=np.nan), "blank"),
        (lambda rows: rows.assign(Z1=np.nan, Z14=np.nan, fmid=np.nan), "blank"),
        (lambda rows: rows.assign(Z1=-rows["Z1"]), "no call"),
    ],
)
def test_a_row_without_grounds_gets_a_note_and_no_call(cohort, change, note):
    new = cohort[1::2]
    called = call_blind(quickly(cohort[::2]), pd.concat([change(new[:10]), new[10:]]))
    strange, ordinary = called.predictions[:10], called.predictions[10:]
    assert strange["note"].str.contains(note).all()
    assert strange[["logistic_probability", "logistic_call"]].isna().all(axis=None)
    assert ordinary["logistic_call"].notna().all()
    assert called.scores[["tp", "fp", "fn", "tn"]].sum(axis=None) == 30


def test_a_row_within_every_range_can_still_be_strange(rng):
    size = rng.normal(size=400)
    table = pd.DataFrame({"a": size + 0.05 * rng.normal(size=400), "b": size, "tissue": ["x", "y"] * 200})
    notes = call_blind(quickly(table), pd.DataFrame({"a": [1.5, 1.5], "b": [1.5, -1.5]})).predictions["note"]
    assert notes.tolist() == ["", "no call: it is unlike any training row"]


@pytest.mark.parametrize(("rows", "features"), [(30, 3), (60, 100), (500, 20)])
@pytest.mark.parametrize("kind", ["normal", "lognormal", "heavy", "counts"])
def test_ordinary_new_rows_get_a_call(rng, rows, features, kind):
    shape = (rows + 1000, features)
    values = {
        "normal": rng.normal(size=shape),
        "lognormal": rng.lognormal(size=shape),
        "heavy": rng.standard_t(4, size=shape),
        "counts": rng.poisson(3, size=shape) * rng.uniform(0.9, 1.1, size=shape),
    }[kind]
    table = pd.DataFrame(values).add_prefix("f").assign(tissue=np.resize(["x", "y"], len(values)))
    assert (apply(quickly(table[:rows]), table[rows:]).predictions["note"] == "").mean() >= 0.97


def test_a_gland_with_few_sound_rows_gets_no_vote(glands):
    new = glands[240:].copy()
    new.loc[240:242, "signal"], new.loc[244, "signal"] = np.nan, np.nan
    called = call_blind(quickly(glands[:240]), new)
    assert called.predictions["logistic_vote"][:8].notna().tolist() == [False] * 4 + [True] * 4
    assert called.votes.query("rule == 'mean'")["rows"].tolist() == [3] + [4] * 18


def test_repeated_new_rows_vote_though_training_had_one_a_patient(cohort):
    new = cohort[1::2].assign(patient=100 + np.arange(40) // 4).drop(columns="tissue")
    called = call_blind(quickly(cohort[::2]), new)
    means = called.predictions.groupby("patient")["logistic_probability"].mean()
    np.testing.assert_allclose(called.votes["score"], means)


def test_the_commands_save_and_apply(cohort, tmp_path, monkeypatch, capsys):
    from typer.testing import CliRunner

    from emulator.cli import app

    monkeypatch.chdir(tmp_path)
    cohort[::2].to_csv("old.csv", index=False)
    cohort[1::2].to_csv("new.csv", index=False)
    lines = (
        "classify old.csv --label tissue --classifier tree --classifier knn --blind new.csv --save kept.json --out out",
        "apply kept.json new.csv --out calls.csv",
    )
    said = [CliRunner().invoke(app, line.split(), catch_exceptions=False).output for line in lines]
    assert "It holds the features of training rows, in knn." in said[0]
    assert Path("calls.csv").read_text() == Path("out/blind_predictions.csv").read_text()
    assert {"classifiers.png", "reliability.csv", "rules.csv"} <= {path.name for path in Path("out").iterdir()}


def test_a_column_in_other_units_has_no_tail_that_is_called(rng):
    table = pd.DataFrame({"size": rng.lognormal(2.5, 0.4, 700), "tissue": ["x", "y"] * 350})
    trained, new = quickly(table[:200]), table[200:]
    assert apply(trained, new.assign(size=new["size"] / 20)).predictions["logistic_call"].isna().all()
    mixed = pd.concat([new[:10], new[10:].assign(size=new["size"] / 1000)])
    assert apply(trained, mixed).predictions["logistic_call"].notna().tolist() == [True] * 10 + [False] * 490


def test_scores_are_of_the_votes_that_were_given(glands):
    one_each = glands[:240].query("patient % 2 == (tissue == 'thyroid')").drop(columns="gland")
    called = call_blind(quickly(one_each), glands[240:].drop(columns="gland"))
    votes, scores = (each.query("rule == 'mean'") for each in (called.votes, called.scores))
    assert len(votes) == 20
    assert scores["accuracy"].item() == pytest.approx((votes["call"] == votes["tissue"]).mean())


def test_a_placeholder_is_no_label_by_which_to_vote(glands):
    called = call_blind(quickly(glands[:240]), glands[240:].drop(columns="gland").assign(tissue="pending"))
    assert called.votes.empty
    assert "--unit" in called.notes[-1]


def test_a_saved_classifier_knows_the_labels_that_make_up_the_rest(tmp_path):
    def table(seed):
        kinds = np.tile(["ill", "well", "cyst"], 40)
        x = np.random.default_rng(seed).normal(size=(120, 2)) + 2 * (kinds == "ill")[:, None]
        return pd.DataFrame(x, columns=["a", "b"]).assign(kind=kinds, patient=100 * seed + np.arange(120) // 6)

    trained = classify(table(1), label="kind", positive="ill", group="patient", classifiers="qda")
    save_classifiers(trained, tmp_path / "kept.json")
    applied, blind = apply(tmp_path / "kept.json", table(2)), call_blind(trained, table(2))
    assert len(applied.votes)
    pd.testing.assert_frame_equal(applied.predictions, blind.predictions)
    pd.testing.assert_frame_equal(applied.scores, blind.scores)
