"""Time every command and its Python call, on small and large inputs, with peak memory, and then the peers.

python benchmarks/speed.py [WORD…]    (only the jobs whose command holds one of these words; "peers" for the peers)

Commands are timed whole, in a new process. Python calls are timed in another, after the imports, with tables in memory.
"""

import os
import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from time import perf_counter, sleep

import numpy as np
import pandas as pd
import psutil

import emulator as eis

HERE = Path(__file__).resolve().parent
PAIR = "thyroid-fascia parathyroid-fascia"
SURGERY = "thyroid-surgery parathyroid-surgery"
THREE = "--output Z1 --output Z14 --output fmid"
JOBS = [  # a command, and the same job from Python; t is the table that the command reads, and m its emulator
    ("--help", None),
    ("init thyroid --out new.toml", "eis.write_study('thyroid', 'other.toml')"),
    ("design thyroid --runs 100 --out o.csv", "eis.hypercube('thyroid', 100)"),
    ("design thyroid --runs 100000 --out o.csv", "eis.hypercube('thyroid', 100_000)"),
    ("design thyroid-fascia --adaptive --runs 100 --out o.csv", "eis.next_runs(m, 100)"),
    ("design thyroid-fascia --adaptive --runs 1000 --out o.csv", "eis.next_runs(m, 1000)"),
    ("simulate thyroid-fascia --runs 100 --out a.csv", "eis.simulate('thyroid-fascia', 100)"),
    ("simulate thyroid-fascia --runs 1000 --out b.csv", "eis.simulate('thyroid-fascia', 1000)"),
    ("simulate thyroid-fascia --runs 1000 --jobs 1 --out c.csv", None),
    ("train runs100.csv --out m.json", "eis.train(t)"),
    ("train runs1000.csv --out m.json", "eis.train(t)"),
    ("train wide2000x20.csv --output y --out m.json", "eis.train(t, outputs=['y'])"),
    ("validate thyroid-fascia runs100.csv --out o", "eis.validate(m, t)"),
    ("validate thyroid-fascia runs1000.csv --out o", "eis.validate(m, t)"),
    ("predict thyroid-fascia inputs10.csv --out o.csv", "m.predict(t)"),
    (f"predict thyroid-fascia inputs100000.csv {THREE} --out o.csv", "m.select(*m.indices).predict(t)"),
    (f"predict thyroid-fascia inputs1000000.csv {THREE} --out o.csv", "m.select(*m.indices).predict(t)"),
    ("sensitivity parathyroid --out o", "eis.sensitivity_analysis('parathyroid')"),
    ("sensitivity thyroid-fascia --out o", "eis.sensitivity_analysis(m)"),
    ("correlate runs100.csv --out o", "eis.correlate(t)"),
    ("correlate runs1000.csv --out o", "eis.correlate(t)"),
    (f"cohort {PAIR} --patients 1000 --out o.csv", f"eis.cohort({PAIR.split()}, 1000)"),
    (f"cohort {PAIR} --patients 1000000 --out o.parquet", f"eis.cohort({PAIR.split()}, 10**6)"),
    (f"cohort {PAIR} --patients 1000000 --noise-sd 0.01 --out o.parquet", None),
    (f"cohort {PAIR} --patients 10000000 --out o.parquet", None),
    ("roc cohort2000.csv --label tissue --out o", "eis.roc(t, label='tissue')"),
    ("roc cohort2000000.parquet --label tissue --out o", "eis.roc(t, label='tissue')"),
    ("classify cohort2000.csv --label tissue --out o", "eis.classify(t, label='tissue')"),
    ("classify cohort2000000.parquet --label tissue --out o", "eis.classify(t, label='tissue')"),
    ("classify ions250x163.csv --label ill --ratios --out o", "eis.classify(t, label='ill', ratios=True)"),
    (
        "classify nuclei41000x23.csv --label ill --classifier rbf --out o",
        "eis.classify(t, label='ill', classifiers=['rbf'])",
    ),
    ("indices spectra100.csv --out o.csv", "eis.indices(eis.read_spectra(t))"),
    ("indices spectra100000.csv --out o.csv", "eis.indices(eis.read_spectra(t))"),
    ("compare spectra100.csv --out o", "eis.compare(t)"),
    ("compare spectra100000.csv --out o", "eis.compare(t)"),
    ("infer spectra100.csv --out o", "eis.infer(t)"),
    ("infer spectra1000.csv --out o", "eis.infer(t)"),
    (f"robustness {SURGERY} --out o", f"eis.robustness({SURGERY.split()})"),
    (f"sweep {SURGERY} --vary d_probe_mm --out o", f"eis.sweep({SURGERY.split()}, 'd_probe_mm')"),
    ("study --out s", None),
    (f"study thyroid parathyroid {PAIR} --from-scratch --out scratch", None),
]

PYTHON = """import time, emulator as eis, emulator.gp.selection, pydoe
[getattr(eis, name) for name in eis.__all__]
m, t = eis.load_emulator('thyroid-fascia'), {table}
start = time.perf_counter(); {call}; print(time.perf_counter() - start)"""


def make(name):
    """Return the table that a file's name describes."""
    kind, rows, columns = re.match(r"([a-z]+)(\d+)x?(\d*)", name).groups()
    rows, rng = int(rows), np.random.default_rng(3001)
    if kind == "runs":
        return eis.simulate("thyroid-fascia", rows, seed=3001)
    if kind == "inputs":
        return eis.hypercube("thyroid-fascia", rows, 3001)
    if kind == "cohort":
        return eis.cohort(PAIR.split(), rows // 2, seed=3001)
    if kind == "spectra":
        names = [*PAIR.split(), "thyroid", "parathyroid"]
        return eis.cohort(names, rows // 4, spectrum=True, error=eis.MeasurementError(), seed=3001).filter(
            regex=r"^(tissue|Z\d+)$"
        )
    patient = np.arange(rows) % (450 if kind == "nuclei" else rows)
    x = rng.normal(size=(rows, int(columns))) + 0.5 * rng.normal(size=(rows, int(columns)))[patient]
    if kind == "wide":
        x = rng.uniform(size=x.shape)
        return (
            pd.DataFrame(x)
            .add_prefix("x")
            .assign(y=np.sin(3 * x[:, 0] * x[:, 1]) + np.exp(x @ 0.7 ** np.arange(x.shape[1]) / 2))
        )
    x[:, :2] += 0.8 * (patient % 2)[:, None]
    return pd.DataFrame(np.exp(x)).add_prefix("f").assign(patient=patient, ill=patient % 2)


def timed(arguments):
    """Return a process's wall time, and the peak memory in MB of it and its workers together."""
    start, peak = perf_counter(), 0
    process = psutil.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
    while True:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(recursive=True)]))
        sleep(min(0.2, max(0.01, (perf_counter() - start) / 50)))
        if process.poll() is not None:
            break
    assert process.returncode == 0, arguments
    return perf_counter() - start, peak / 1e6


def main(words):
    print("| command | seconds | peak MB | from Python |\n|---|---|---|---|")
    for command, call in JOBS:
        if words and not any(word in command for word in words):
            continue
        read = re.search(r"[a-z]+\d+(x\d+)?\.(csv|parquet)", command)
        if read and not Path(read[0]).exists():
            eis.write_table(make(read[0]), read[0])
        seconds, peak = timed(["-m", "emulator", *command.split()])
        code = call and PYTHON.format(table=read and f"eis.read_table('{read[0]}')", call=call)
        inside = f"{float(subprocess.check_output([sys.executable, '-c', code])):.2g}" if code else ""
        print(f"| `{command.split(' --out ')[0]}` | {seconds:.3g} | {peak:.0f} | {inside} |", flush=True)
    for script in ("peers.py", "solver.py") if "peers" in words or not words else ():
        subprocess.run([sys.executable, HERE / script], check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main(sys.argv[1:])
