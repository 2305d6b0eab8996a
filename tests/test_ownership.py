import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import emulator as eis
from emulator.core.ownership import MANIFEST, results_folder

MINE = "a,b\n1,2\n"


def visible(folder):
    return sorted(path.name for path in Path(folder).iterdir() if not path.name.startswith("."))


def publish(folder, run="one", expected=(), overwrite=False, **files):
    with results_folder(folder, run, expected, overwrite=overwrite) as hidden:
        for name, text in files.items():
            (hidden / f"{name}.csv").write_text(text)


@pytest.fixture
def cohort(run):
    run("cohort thyroid parathyroid --patients 12 --spectrum --out c.csv")


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("init thyroid --out s.toml", "s.toml"),
        ("design thyroid --runs 3 --out runs.csv", "runs.csv"),
        ("cohort thyroid --patients 3 --out book.xlsx", "book.xlsx"),
        ("predict thyroid few.csv --output Z1 --out p.csv", "p.csv"),
        ("train few.csv --study thyroid --output Z1 --out m.json", "m.json"),
        ("indices c.csv --out i.csv", "i.csv"),
        ("validate thyroid --output Z1 --out out", "out/predictions.csv"),
        ("correlate few.csv --study thyroid --output Z1 --out out", "out/sensitivity.png"),
        ("roc c.csv --label tissue --out out", "out/curves.csv"),
        ("classify c.csv --label tissue --classifier qda --out out", "out/scores.csv"),
    ],
    ids=lambda value: value.split()[0],
)
def test_a_command_replaces_only_its_own_unchanged_result(run, cohort, line, name):
    eis.write_table(eis.load_runs("thyroid").head(12), "few.csv")
    run(line)
    run(line)
    Path(name).write_text(MINE)
    with pytest.raises(SystemExit, match=f"{name} exists already.*--overwrite"):
        run(line)
    assert Path(name).read_text() == MINE
    run(f"{line} --overwrite")
    assert Path(name).read_bytes() != MINE.encode()


@pytest.mark.parametrize(
    ("line", "name"),
    [
        *(("study", f"{name}.csv") for name in ("spectra", "patients", "features")),
        ("sensitivity thyroid", "interactions.csv"),
        ("compare c.csv", "indices.csv"),
        ("infer c.csv", "residuals.csv"),
    ],
)
def test_long_work_is_refused_before_it_starts(run, cohort, line, name):
    Path(name).write_text(MINE)
    with pytest.raises(SystemExit, match="exists already"):
        run(f"{line} --out .")
    assert (visible("."), Path(name).read_text()) == (["c.csv", name], MINE)


def test_python_is_as_careful_where_it_chooses_the_names(tmp_path):
    for name, call in {
        "thyroid.json": lambda: eis.build_emulator("thyroid", tmp_path),
        "spectra.csv": lambda: eis.run_study(out=tmp_path),
    }.items():
        (tmp_path / name).write_text(MINE)
        with pytest.raises(eis.InputError, match=f"{name} exists already"):
            call()


def test_a_rerun_removes_its_outdated_files_and_nobody_elses(run, cohort):
    line = "classify c.csv --label tissue --classifier qda --out out"
    run(f"{line} --ratios")
    Path("out/votes.csv").write_text(MINE)
    Path("out/ratios.csv").write_text(MINE)
    assert "kept as out/ratios.kept-1.csv" in run(line)
    assert [name for name in visible("out") if name.startswith(("ratio", "votes"))] == [
        "ratios.kept-1.csv",
        "votes.csv",
    ]
    assert Path("out/votes.csv").read_text() == Path("out/ratios.kept-1.csv").read_text() == MINE


def test_a_file_that_turns_up_in_the_way_is_set_aside(tmp_path):
    for k in (1, 2):
        (tmp_path / "a.csv").write_text(f"mine {k}")
        with pytest.warns(eis.Caution, match=f"a.kept-{k}.csv"):
            publish(tmp_path, a="new")
    assert [(tmp_path / name).read_text() for name in visible(tmp_path)] == ["new", "mine 1", "mine 2"]


def test_two_commands_share_a_folder_but_never_a_result(tmp_path):
    publish(tmp_path, "one", a="1", b="1")
    publish(tmp_path, "two", c="2")
    with pytest.raises(eis.InputError, match="is a result of `one`"):
        publish(tmp_path, "three", ["a.csv"], a="3")
    publish(tmp_path, "three", ["a.csv"], overwrite=True, a="3")
    assert visible(tmp_path) == ["a.csv", "c.csv"]


def test_a_failed_run_changes_nothing(tmp_path):
    publish(tmp_path, a="old")
    for folder in (tmp_path, tmp_path / "new/er"):
        with pytest.raises(TypeError):
            publish(folder, a="new", b=None)
    assert (visible(tmp_path), (tmp_path / "a.csv").read_text()) == (["a.csv"], "old")


@pytest.mark.parametrize(
    "damage", [lambda text: text[:20], lambda text: text.replace('"a.csv', '"../a.csv'), json.dumps]
)
def test_a_damaged_manifest_owns_nothing(tmp_path, damage):
    publish(out := tmp_path / "out", a="same")
    (tmp_path / "a.csv").write_text("same")
    (out / MANIFEST).write_text(damage((out / MANIFEST).read_text()))
    publish(out, b="new")
    assert (tmp_path / "a.csv").exists()
    assert visible(out) == ["a.csv", "b.csv"]


@pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")
@pytest.mark.parametrize("number", ["SIGTERM", "SIGKILL"])
def test_a_stopped_command_leaves_no_partial_file_for_good(run, number):
    line = "-m emulator cohort thyroid --patients 20000000 --out big.csv"
    with subprocess.Popen([sys.executable, *line.split()]) as process:
        while process.poll() is None and not list(Path().rglob("big.csv")):
            time.sleep(0.01)
        run("design thyroid --runs 3 --out a.csv")
        assert list(Path().rglob("big.csv"))  # a living command's files are left alone
        process.send_signal(getattr(signal, number))
    if number == "SIGKILL":
        run("design thyroid --runs 3 --out b.csv")
    assert not list(Path().rglob("*.partial"))
    assert not list(Path().rglob("big.csv"))


def test_one_commands_file_is_not_anothers_to_replace(run, cohort):
    with pytest.raises(SystemExit, match="is a result of `cohort"):
        run("design thyroid --runs 3 --out c.csv")
