import numpy as np
import pandas as pd
import pytest

from emulator.core.errors import InputError
from emulator.separability.samples import labelled
from emulator.tables import read_table, write_table

INDICES = ("Z1", "Z14", "fmid")


@pytest.mark.parametrize("extension", ["csv", "xlsx", "parquet"])
def test_true_inputs_of_any_simulator_never_become_features(cohort, tmp_path, extension):
    own = cohort.rename(columns={"size_mm": "X1", "d_para_mm": "stiffness", "Z1": "TAT,a", "Z14": "TAT v"})
    write_table(own.assign(measured="TAT,a;TAT v"), tmp_path / f"cohort.{extension}")
    samples = labelled(read_table(tmp_path / f"cohort.{extension}"), label="tissue")
    assert samples.features == ("TAT,a", "TAT v")
    assert samples.left_out["X1"] == "not measured by a probe"


@pytest.mark.parametrize("dropped", [[], ["patient", "study"], ["fmid"]])
def test_a_cohort_without_its_list_gives_only_spectral_features(cohort, dropped):
    table = cohort.assign(X3=-cohort["Z1"], cell_rho1=cohort["size_mm"], Z1_sd=cohort["size_mm"]).drop(columns=dropped)
    assert set(labelled(table, label="tissue").features) == {*INDICES, "X3"} - set(dropped)


def test_joined_cohorts_use_what_all_of_them_measured(cohort):
    cohort["measured"] = np.where(cohort["tissue"] == "thyroid", "Z1;Z14;size_mm", "Z1;Z14")
    assert labelled(cohort, label="tissue").features == ("Z1", "Z14")


def test_a_table_of_indices_gives_only_the_indices(cohort):
    table = cohort[list(INDICES)].assign(kind=cohort["tissue"], depth=cohort["size_mm"], note=np.nan)
    assert labelled(table, label="kind").features == INDICES


def test_named_features_are_used_as_named(cohort):
    assert labelled(cohort, label="Tissue", features=["size_mm", "z1", "Z14"], exclude=["Z14"]).features == (
        "size_mm",
        "Z1",
    )


def test_row_numbers_and_identifiers_are_left_out_and_listed(rng):
    identifiers = {
        "n": np.arange(60),
        "Case #": rng.permutation(60) + 1,
        "SampleID": rng.permutation(60) * 7 + 1000,
        "lab_id": rng.integers(5, size=60),
        "ticket": np.cumsum(rng.integers(1, 9, 60)) + 500,
    }
    features = {"age": np.sort(rng.integers(20, 80, 60)), "lipid": rng.permutation(60) * 3, "measured": rng.random(60)}
    samples = labelled(pd.DataFrame({**identifiers, **features, "y": np.arange(60) < 30, "remark": "ok"}), label="y")
    assert samples.features == tuple(features)
    assert f"Left out (row number or identifier): {', '.join(identifiers)}." in samples.describe()
    assert "Left out (not numbers): remark." in samples.describe()


@pytest.mark.parametrize("name", ["patient", "Subject ID", "molecule"])
def test_repeated_individuals_are_found_and_grouped(rng, name):
    who = np.repeat(np.arange(20), 3)
    table = pd.DataFrame({name: [f"m{k}" for k in who], "y": who % 2, "x": rng.random(60), "sex": ["f", "m"] * 30})
    np.testing.assert_array_equal(labelled(table, label="y").groups, who)
    assert labelled(table, label="y", exclude=[name]).group == name
    assert not labelled(table, label="y", group=False).grouped


@pytest.mark.parametrize(
    ("labels", "wanted", "expected"),
    [
        (["thyroid", "parathyroid", "parathyroid"], None, "parathyroid"),
        (["Benign", "PTC", "PTC"], None, "PTC"),
        ([0, 1, 1], None, "1"),
        ([False, True, True], None, "True"),
        (["a", "b", "b"], None, "a"),
        (["neg", "pos", "pos"], None, "pos"),
        (["N", "Y", "Y"], None, "Y"),
        (["-", "+", "+"], None, "+"),
        (["B", "M", "M"], None, "M"),
        (["non-responder", "responder", "responder"], None, "responder"),
        (["HER2 negative", "HER2 positive", "HER2 positive"], None, "HER2 positive"),
        ([0.0, 1.0, np.nan], "1", "1"),
        ([0, 1, 2], "2.0", "2"),
        (["Poor", "poor ", "Good"], "POOR", "Poor"),
    ],
)
def test_the_positive_class(labels, wanted, expected):
    samples = labelled(pd.DataFrame({"y": labels, "x": [0.1, 0.5, 0.2]}), label="y", positive=wanted)
    assert samples.positive == expected
    assert len(samples.values) == pd.notna(labels).sum()


@pytest.mark.parametrize(
    ("cell", "options", "message"),
    [
        (("Z1", "12 ohm"), {}, "row 5, column 'Z1': '12 ohm' is not a number"),
        (("Z1", np.inf), {}, "row 5, column 'Z1': the value is infinite"),
        (None, {"positive": "parathyriod"}, "Did you mean 'parathyroid'"),
        (None, {"features": ["tissue"]}, "cannot be a feature"),
        (None, {"group": "tissue"}, "cannot be the group"),
        (None, {"exclude": INDICES}, "no column is left"),
        (("patient", 80), {"unit": "measured"}, "its tissue differs within one measured of one patient"),
    ],
)
def test_bad_input_is_named(cohort, cell, options, message):
    cohort["measured"] = "Z1;Z14;fmid"
    if cell:
        cohort[cell[0]] = cohort[cell[0]].astype(object).mask(cohort.index == 5, cell[1])
    with pytest.raises(InputError, match=message):
        labelled(cohort, label="tissue", **options)


@pytest.mark.parametrize("blank", ["NA", "n/a", "#N/A", "?", "-", " "])
def test_a_missing_label_is_no_class(blank):
    table = pd.DataFrame({"y": ["ill", "well", blank, "well"], "x": [0.1, 0.5, 0.2, 0.4]})
    for positive in (None, "ill"):
        samples = labelled(table, label="y", positive=positive)
        assert (samples.negatives, samples.is_positive.tolist()) == (("well",), [True, False, False])
        assert "Rows left out for having no y: 1 (2)." in samples.describe()
