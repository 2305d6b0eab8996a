"""A user's program or function in place of the solver: `simulate --command`, and `build`."""

import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import emulator as eis
from emulator.core.errors import Caution, InputError

STUDY = """outputs = ["y"]
[inputs]
a = { distribution = "uniform", low = 0, high = 1 }
b = { distribution = "uniform", low = 0, high = 1 }
k = 2
"""
START = """import csv, os, subprocess, sys, time
a, b, k = map(float, list(csv.reader(open(sys.argv[1])))[1])
"""
ANSWER = """open(sys.argv[2], "w").write(f"y\\n{k * a + b!r}\\n")\n"""
COMMAND = f"{sys.executable} -S model.py {{inputs}} {{outputs}}"
posix = pytest.mark.skipif(os.name != "posix", reason="It needs process groups.")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("own.toml").write_text(STUDY)


def program(body="", answer=ANSWER):
    Path("model.py").write_text(f"{START}{body}\n{answer}")
    return COMMAND


def gone(pids):
    def alive(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 5
    while any(map(alive, pids)) and time.monotonic() < deadline:
        time.sleep(0.02)
    return not any(map(alive, pids))


def smooth(run):
    return 2 + np.sin(3 * run.a) * np.exp(run.b) / 2


def test_a_program_gets_every_digit_and_a_folder_of_its_own():
    command = program("assert os.listdir() == ['inputs.csv']; open('scratch', 'w')")
    runs = eis.simulate("own.toml", 6, command=command)
    assert list(runs) == ["a", "b", "k", "y"]
    assert runs["y"].equals(2 * runs["a"] + runs["b"])
    assert not Path("scratch").exists()


def test_a_command_is_a_simulator_like_any_other():
    assert eis.Command("own.toml", program())({"a": 0.25, "b": 0.5})["y"].item() == 1


@pytest.mark.parametrize(
    "text", ["Y;z\n1,5;2,5\n", "Results of run 1\n\ny\tz\n1.5\t2.5\n", "a,y,z,status\r\n0,1.5D+00,0.25D+01,ok\r\n"]
)
def test_its_table_is_read_as_any_other_and_further_numbers_are_kept(text):
    runs = eis.simulate("own.toml", 1, command=program(answer=f"open(sys.argv[2], 'w').write({text!r})"))
    assert runs.iloc[0, 3:].to_dict() == {"y": 1.5, "z": 2.5}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (
            "print('x' * 10**6); sys.exit('\\x1b[31mmesh\\ncollapsed\\0')",
            "status 1. Its output ended: x+ mesh collapsed$",
        ),
        ("print('done'); sys.exit()", "wrote nothing at {outputs}. Its output ended: done"),
        ("open(sys.argv[2], 'w').write('z\\n1\\n'); sys.exit()", "there is no column 'y'"),
        ("open(sys.argv[2], 'w').write('y\\n1\\n2\\n'); sys.exit()", "2 rows"),
        ("open(sys.argv[2], 'w').write('y,z\\nnan,1\\n'); sys.exit()", "no finite value of y"),
        ("open(sys.argv[2], 'w').write('y,z\\ndiverged,1\\n'); sys.exit()", "'diverged' is not a number"),
        ("open(sys.argv[2], 'w').write('y\\n1\\n'); sys.exit(3)", "status 3"),
        pytest.param("os.kill(os.getpid(), 9)", "signal 9", marks=posix),
    ],
)
def test_a_failure_keeps_its_row_and_its_cause(body, cause):
    runs = eis.simulate("own.toml", 2, command=program(f"if a > 0.5: {body}"), out="runs.xlsx")
    assert runs["y"].isna().equals(runs["a"] > 0.5)
    assert runs["error"].dropna().str.contains(cause).tolist() == [True]
    assert len(runs["error"].dropna().item()) < 700


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"command": "no-such-program {inputs} {outputs}"}, "'no-such-program' was not found"),
        pytest.param({"command": "model.py {inputs} {outputs}"}, "not executable", marks=posix),
        ({"command": "python model.py {inputs}"}, "lacks {outputs}"),
        ({"command": "python model.py {inputs} > {outputs}"}, "no shell"),
        ({"command": "python 'model.py {inputs} {outputs}"}, "no closing quotation"),
        ({"command": COMMAND, "timeout": 0}, "above 0"),
        ({"command": COMMAND, "function": smooth}, "only one of"),
        ({"function": smooth, "timeout": 1, "scheduler": "tcp://127.0.0.1:1"}, "only a command"),
        ({}, "--command"),
    ],
)
def test_slips_are_refused_before_any_run(options, message):
    program()
    with pytest.raises(InputError, match=message):
        eis.simulate("own.toml", 2, **options)


HANGING = """if a > 0.5:
    child = subprocess.Popen([sys.executable, "-S", "-c", "import os, time; os.fork() and os._exit(0); "
        "print(os.getpid(), os.getpgid(0), file=open({pids!r}, 'a'), flush=True); time.sleep(60)"])
    print("iterating", flush=True)
    time.sleep(60)"""


@posix
@pytest.mark.parametrize(("kind", "jobs"), [("command", 1), ("command", 2), ("function", 1)])
def test_a_timeout_ends_all_that_the_run_started(tmp_path, kind, jobs):
    command = program(HANGING.format(pids=str(tmp_path / "pids")))

    def function(run):
        exec(Path("model.py").read_text().replace(START, "").replace(ANSWER, ""), globals() | dict(run))
        return 0

    chosen = {"command": command} if kind == "command" else {"function": function}
    runs = eis.simulate("own.toml", 2, timeout=1.5, jobs=jobs, **chosen)
    assert runs["y"].notna().equals(runs["a"] < 0.5)
    assert runs["error"].dropna().item() == "The run timed out after 1.5 s." + " Its output ended: iterating" * (
        kind == "command"
    )
    assert gone(list(map(int, Path("pids").read_text().split())))


@posix
@pytest.mark.parametrize(("number", "jobs"), [("SIGINT", 2), ("SIGHUP", 2), ("SIGKILL", 1)])
def test_stopping_the_command_leaves_no_program_running(tmp_path, number, jobs):
    command = program(HANGING.format(pids=str(pids := tmp_path / "pids")))
    words = f"-m emulator simulate own.toml --runs 4 --out runs.csv --jobs {jobs} --command".split()
    heeding = None if number == "SIGKILL" else lambda: signal.signal(getattr(signal, number), signal.SIG_DFL)
    with subprocess.Popen([sys.executable, *words, command], stderr=subprocess.DEVNULL, preexec_fn=heeding) as running:
        while not (pids.exists() and pids.read_text()) and running.poll() is None:
            time.sleep(0.02)
        running.send_signal(getattr(signal, number))
        assert running.wait(10) != 0
    assert gone(list(map(int, pids.read_text().split())))
    assert not Path("runs.csv").exists()


def test_only_failed_runs_are_repeated_and_an_edited_program_is_not_mixed_in(tmp_path):
    calls, cured = str(tmp_path / "calls"), str(tmp_path / "cured")
    command = program(f"open({calls!r}, 'a').write('.'); assert a < 0.5 or os.path.exists({cured!r})")
    run = partial(eis.simulate, "own.toml", 4, command=command, out="runs.csv")
    assert run()["y"].count() == 2
    Path(cured).touch()
    assert run()["y"].count() == 4
    assert Path(calls).read_text() == "......"
    program("k = 3")
    with pytest.raises(InputError, match=r"differs in its file model\.py"):
        run()


def test_a_command_that_failed_every_run_can_be_corrected():
    assert eis.simulate("own.toml", 2, command=program("slip"), out="runs.csv")["y"].count() == 0
    assert eis.simulate("own.toml", 2, command=program(), out="runs.csv")["y"].count() == 2


@pytest.mark.parametrize(
    "function",
    [lambda r: r.k * r.a, lambda r: [2 * r["a"]], lambda r: {"Y": 2 * r.a}, lambda r: pd.Series({"y": 2 * r.a})],
)
def test_a_function_may_answer_by_name_or_by_place(function):
    runs = eis.simulate("own.toml", 3, function=function)
    assert runs["y"].equals(2 * runs["a"])


@pytest.mark.parametrize(
    ("function", "cause"),
    [(lambda r: None, "returned None"), (lambda r: 1j, "not a number"), (lambda r: r.c, "AttributeError")],
)
def test_a_function_that_goes_wrong_says_how(function, cause):
    assert cause in eis.simulate("own.toml", 1, function=function, jobs=1)["error"].item()


@pytest.mark.parametrize(
    "code",
    [
        "k = K\ndef f(r):\n def rhs(t): return k * t\n return rhs(r.a)",
        "k = K\nhelper = lambda a: k * a\nf = lambda r: sum(helper(a) for a in r)",
        "k = {'gain': [K]}\nf = lambda r: k['gain'][0] * r.a",
        "class M:\n def __init__(s, k): s.k = k\n def run(s, r): return s.k * r.a\nf = M(K).run",
        "class M:\n k = K\n def __call__(s, r): return s.k * r.a\nf = M()",
        "f = partial(lambda r, p: p['k'] * r.a, p={'k': K})",
        "f = (lambda k: lambda r: k[0] * r.a)(np.array([K]))",
    ],
)
def test_a_changed_function_does_not_resume(code):
    def run(gain):
        exec(code.replace("K", gain), names := {"__name__": "mine", "partial": partial, "np": np})
        return eis.simulate("own.toml", 2, out="runs.csv", jobs=1, function=names["f"])

    first = run("1.5")
    with pytest.warns(Caution, match="taken from the journal"):
        assert run("1.5").equals(first)
    with pytest.raises(InputError, match="differs in its function"):
        run("2.5")


def test_a_programs_own_log_does_not_stop_it_resuming_but_its_settings_do():
    Path("settings").write_text("k = 1")
    command = program("open(sys.argv[3], 'a').write('.')") + f" {Path.cwd()}/calls settings"
    for _ in range(3):
        eis.simulate("own.toml", 2, command=command, out="runs.csv")
    assert Path("calls").read_text() == ".."
    Path("settings").write_text("k = 2")
    with pytest.raises(InputError, match="file settings"):
        eis.simulate("own.toml", 2, command=command, out="runs.csv")


def test_runs_of_a_program_that_is_edited_meanwhile_are_not_kept():
    runs = eis.simulate("own.toml", 2, command=program("open(sys.argv[0], 'a').write('#')"))
    assert runs["error"].str.contains("changed during the campaign").all()


def test_build_stops_at_an_accuracy_that_fresh_runs_confirm():
    built = eis.build("own.toml", "model.json", accuracy=3e-6, function=smooth)
    assert built.stopped == "accuracy"
    assert len(built.rounds) > 1
    assert built.rounds["y"].iloc[-1] <= 3e-6 < built.rounds["y"].iloc[-2]
    fresh = eis.simulate("own.toml", 300, seed=1, function=smooth, jobs=1)
    assert eis.validate("model.json", fresh).scores["relative_rmse"].item() < 3e-6
    assert len(eis.read_table("model.csv")) == len(built.runs) == built.rounds["runs"].iloc[-1]


def test_a_larger_budget_goes_on_from_the_runs_so_far():

    def counted(run):
        with Path("calls").open("a") as calls:
            calls.write(".")
        return smooth(run) + abs(run.a - run.b)

    build = partial(eis.build, "own.toml", "model.json", accuracy=1e-9, function=counted, jobs=1)
    first, second = build(45), build(60)
    assert (first.stopped, len(first.runs), len(second.runs), len(Path("calls").read_text())) == ("budget", 45, 60, 60)
    assert second.runs.head(45).equals(first.runs)
    assert build(42).runs.equals(first.runs)  # and a smaller one discards none


@pytest.mark.parametrize("failure", [lambda: 1 / 0, lambda: [1, np.nan], lambda: [1, -999]])
def test_adaptive_rounds_keep_away_from_failures(failure):
    def fragile(run):
        return [1, smooth(run)] if run.a + run.b < 1.3 else failure()

    Path("own.toml").write_text(STUDY.replace('"y"', '"z", "y"'))
    with pytest.warns(Caution):
        runs = eis.build("own.toml", "model.json", 80, function=fragile, jobs=1).runs
    shares = (runs["a"] + runs["b"] > 1.3).groupby(runs["design"]).mean()
    assert shares["adaptive"] < shares["hypercube"] / 2
    later = eis.next_runs("model.json", 20)  # the saved emulator remembers them
    assert np.mean(later["a"] + later["b"] > 1.3) <= 0.1
    with pytest.warns(Caution, match="results are extrapolated"):
        eis.load_emulator("model.json").predict(later)


def test_build_names_the_cause_when_too_few_runs_succeed():
    with pytest.raises(InputError, match=r"10 of the 10 runs failed.*ZeroDivisionError"):
        eis.build("own.toml", "model.json", 10, function=lambda run: 1 / 0, jobs=1)


def test_build_never_replaces_a_table_of_the_users():
    Path("model.csv").write_text("mine")
    with pytest.raises(InputError, match=r"model\.csv exists already"):
        eis.build("own.toml", "model.json", function=smooth)
