"""Noise stays at chance under any name, type, order and blanks, and an ordinary table just runs."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import emulator as eis
from emulator.separability import call_blind, classify
from emulator.separability.samples import labelled

WRITTEN = {
    "scattered": lambda k, rng: np.sort(rng.choice(10**6, len(k), replace=False)),
    "counted": lambda k, rng: k + 1,
    "shuffled": lambda k, rng: 500 + rng.permutation(k),
    "decimal": lambda k, rng: np.sort(rng.uniform(10, 99, len(k))).round(4),
    "text": lambda k, rng: np.char.add("c", k.astype(str)),
    "date": lambda k, rng: np.datetime64("2020-01-01") + np.timedelta64(3, "D") * k,
}


def nuclei(rng, patients=40, spread=0.05, written="scattered", by_class=False, even=True):
    """Return noise in which each patient's rows lie `spread` apart, and the patient of each row."""
    who = np.repeat(np.arange(patients), 4 if even else rng.integers(2, 8, patients))
    ill = np.arange(patients) >= patients / 2
    values = rng.normal(size=(patients, 6))[who] + spread * rng.normal(size=(len(who), 6))
    table = pd.DataFrame(values).add_prefix("f").assign(dx=(ill if by_class else rng.permutation(ill))[who])
    return table.assign(key=WRITTEN[written](np.arange(patients), rng)[who]), who


@settings(max_examples=150)
@given(
    seed=st.integers(0, 10**6),
    name=st.sampled_from(["hospital number", "pt", "subj", "MRN", "q7", "編號"]),
    patients=st.integers(16, 60),
    spread=st.sampled_from([0.02, 0.5, 1.5]),
    written=st.sampled_from(list(WRITTEN)),
    flags=st.tuples(*[st.booleans()] * 4),
    blanks=st.sampled_from([0, 0.01, 0.2]),
)
def test_a_patient_never_spans_folds(seed, name, patients, spread, written, flags, blanks):
    rng, (by_class, even, shuffled, slip) = np.random.default_rng(seed), flags
    table, who = nuclei(rng, patients, spread, written, by_class, even)
    table.loc[0, "dx"] ^= slip
    table = table.assign(key=table.key.mask(rng.random(len(table)) < blanks)).rename(columns={"key": name})
    table = table.sample(frac=1, axis=1, random_state=rng).sample(frac=1, random_state=rng) if shuffled else table
    try:
        samples = labelled(table, label="dx")
    except eis.InputError as refusal:
        said = str(refusal)
        assert spread > 1
        assert f"--group '{name}'" in said
        return
    assert sorted(samples.features) == [f"f{k}" for k in range(6)]
    assert (pd.Series(samples.groups).groupby(who[samples.keys.index]).nunique() == 1).all()


@settings(max_examples=150)
@given(st.integers(0, 10**6), st.sampled_from([12, 30, 100, 1000]), st.sampled_from([0, 1, 3, 8]), st.booleans())
def test_an_ordinary_table_just_runs(seed, rows, effect, in_order):
    rng = np.random.default_rng(seed)
    ill = rng.permutation(rows) < rows * rng.uniform(0.3, 0.5)
    age = (50 + 8 * (rng.normal(size=rows) + effect * ill / 2)).round()
    grade = (1 + rng.binomial(3, np.where(ill, 0.7, 0.3))).astype(int)
    features = {
        "age": age,
        "born": 2020 - age,
        "g": grade,
        "size": np.exp(age / 30 + grade / 2 + 0.1 * rng.normal(size=rows)).round(1),
        "mitoses": rng.poisson(1 + effect * ill),
        "marker": np.where(rng.random(rows) < 0.6 - 0.4 * ill, 0, rng.lognormal(8, 1, rows).round()),
        "noise": rng.normal(size=rows),
    }
    table = pd.DataFrame(features).assign(
        dx=ill, sex=rng.choice(["f", "m"], rows), ward=rng.choice(list("ABCDE"), rows)
    )
    samples = labelled(table.sort_values("dx") if in_order else table, label="dx")
    assert (samples.features, samples.grouped, len(samples.values)) == (tuple(features), False, rows)
    assert not labelled(table[["age", "g", "dx"]], label="dx").grouped


def test_the_coarsest_identifier_groups_and_a_patients_age_stays_a_feature(rng):
    table, slide = nuclei(rng, 90, written="shuffled")
    patient = slide // 3
    table = table.assign(dx=patient % 2, who=rng.choice(10**5, 30)[patient], age=rng.integers(30, 70, 30)[patient])
    samples = labelled(table.assign(k=table.groupby("key").cumcount()).sample(frac=1, random_state=rng), label="dx")
    assert (samples.group, samples.features[6:]) == ("who", ("age",))


def test_numbers_that_follow_the_classes_are_no_feature_even_if_rows_are_unalike(rng):
    table, _ = nuclei(rng, spread=100, written="counted", by_class=True)
    table = table.assign(serial=2000 + np.arange(len(table))).sample(frac=1, random_state=rng)
    assert labelled(table, label="dx").features == tuple(f"f{k}" for k in range(6))


def test_a_few_animals_cannot_be_told_from_a_few_kinds(rng):
    table, _ = nuclei(rng, 6, written="text")
    with pytest.raises(eis.InputError, match=r"--group 'key'.*--no-group"):
        labelled(table, label="dx")
    assert not labelled(table, label="dx", group=False).grouped


@pytest.mark.parametrize("name", ["patient", "key"])
def test_a_patient_may_be_named_only_on_the_first_row(rng, name):
    table, who = nuclei(rng, written="text")
    table = table.assign(key=table.key.mask(table.key.duplicated())).rename(columns={"key": name})
    np.testing.assert_array_equal(labelled(table, label="dx").groups, who)


@pytest.mark.parametrize("names", [["patient", None], [None, None], [None]])
def test_the_patient_may_be_in_the_index(rng, tmp_path, names):
    table, who = nuclei(rng, by_class=True)
    table = table.drop(columns="key").set_index([who, np.arange(len(who))][: len(names)]).rename_axis(names)
    table.to_parquet(tmp_path / "t.parquet")
    table.to_csv(tmp_path / "t.csv")
    for source in (table, tmp_path / "t.parquet", *[tmp_path / "t.csv"] * (names[0] is None)):
        samples = eis.roc(source, label="dx").samples
        assert len(samples.features) == 6
        np.testing.assert_array_equal(samples.groups, who)


@pytest.mark.parametrize("options", [{}, {"group": False}, {"features": ["f0"]}, {"group": "own"}], ids=str)
def test_copies_of_a_row_share_a_fold(rng, options):
    table, who = nuclei(rng, spread=0)
    result = eis.classify(table.drop(columns="key").assign(own=table.index), label="dx", classifiers=["knn"], **options)
    assert (result.predictions.groupby(who)["fold"].nunique() == 1).all()
    assert result.votes.empty


def test_the_label_under_another_name_is_no_feature(rng):
    table = nuclei(rng)[0].assign(outcome=lambda t: 2 - t.dx)
    assert labelled(table, label="dx").left_out == {"outcome": "restates the label"}


@pytest.mark.parametrize("analyse", [eis.roc, eis.classify])
def test_a_frequency_is_no_patient(rng, analyse):
    table = pd.DataFrame({"dx": np.arange(100) // 50, "Freq (Hz)": np.tile(np.geomspace(1e2, 1e6, 5), 20)})
    for name in ("z_real", "reading"):
        with pytest.raises(eis.InputError, match=r"a frequency a row.*Run `indices`"):
            analyse(table.assign(**{name: rng.random(100)}), label="dx")


@pytest.mark.parametrize("error", [None, eis.MeasurementError()])
def test_a_blind_cohort_needs_other_patients(error):
    pair = ["thyroid", "parathyroid"]
    trained = eis.classify(eis.cohort(pair, 30), label="tissue", classifiers=["qda"])
    with pytest.raises(eis.InputError, match=r"not blind \(20 of its 20 rows were\).*--seed"):
        call_blind(trained, eis.cohort(pair, 10, error=error))
    assert len(call_blind(trained, eis.cohort(pair, 10, error=error, seed=1)).predictions) == 20


def test_a_blind_table_may_reuse_numbers_but_not_patients(rng):
    table, others = (nuclei(rng, written="counted")[0] for _ in range(2))
    trained = eis.classify(table.iloc[::2], label="dx", classifiers=["qda"])
    assert "in both tables: 40" in call_blind(trained, others).notes[0]
    for blind, message in [
        (table.iloc[[8]].drop(columns="key").astype("float32"), "row 8 was trained on"),
        (table.iloc[1::2], "these values of key were trained on"),
        (pd.concat([table.iloc[[157]], others.assign(key=others.key + 40)]), "not blind: 40"),
    ]:
        with pytest.raises(eis.InputError, match=message):
            call_blind(trained, blind)


def test_a_measurement_that_shows_the_groups_stays_a_feature(rng):
    table, who = nuclei(rng, spread=0)
    samples = labelled(table.drop(columns="key").assign(hour=rng.random(len(who))), label="dx")
    assert len(samples.features) == 7
    np.testing.assert_array_equal(samples.groups, who)


def test_a_patient_who_is_named_by_two_columns_or_not_at_all(rng):
    table, who = nuclei(rng, written="text")
    with pytest.raises(eis.InputError, match="both 'cage' and 'ear'"):
        labelled(table.drop(columns="key").assign(cage=np.array(list("ABCDEFGH"))[who // 5], ear=who % 5), label="dx")
    assert len(labelled(table.assign(key=table.key.mask(table.index % 4 == 1, "unknown")), label="dx").values) == 120


@pytest.mark.parametrize(("name", "order"), [("ticket", slice(None, None, -1)), ("lab number", "shuffled")])
def test_scattered_serial_numbers_are_no_feature(rng, name, order):
    table = pd.DataFrame({name: rng.integers(1, 30, 100).cumsum(), "x": rng.random(100), "dx": np.arange(100) < 50})
    assert labelled(
        table.sample(frac=1, random_state=rng) if order == "shuffled" else table[order], label="dx"
    ).features == ("x",)


@pytest.mark.parametrize(("spread", "kept"), [(0.05, []), (0.7, ["key"])])
def test_a_blind_table_of_the_same_patients_other_rows_is_refused(rng, spread, kept):
    table = nuclei(rng, spread=spread, written="text")[0][[*(f"f{k}" for k in range(6)), "dx", *kept]]
    with pytest.raises(eis.InputError, match="not blind"):
        call_blind(eis.classify(table[::4], label="dx", classifiers="qda"), table[1::4])


@pytest.mark.parametrize("form", ["P{:02}_{}.DTA", "{}-{}", "day1/case {} ({}).png", "P{}/field{}.tif"])
def test_repeats_that_only_their_names_tie_are_grouped(rng, form):
    patient = np.repeat(np.arange(40), 3)
    table = pd.DataFrame(rng.normal(size=(40, 4))[patient] + 0.05 * rng.normal(size=(120, 4))).add_prefix("f")
    table = table.assign(file=[form.format(each, k % 3) for k, each in enumerate(patient)], ill=patient % 2)
    result = classify(table[:90], label="ill", classifiers="knn")
    assert (result.samples.group, result.samples.groups.tolist()) == ("file stem", patient[:90].tolist())
    assert call_blind(result, table[90:]).votes.query("rule == 'mean'")["rows"].tolist() == [3] * 10


def test_serial_names_group_nothing(rng):
    table = pd.DataFrame(
        {"name": [f"site{k % 9}-{k}" for k in range(90)], "x": rng.normal(size=90), "ill": [0, 1] * 45}
    )
    assert not classify(table, label="ill", classifiers="knn").samples.grouped
