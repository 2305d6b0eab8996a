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
COPY = """sh -c 'sed s/a/y/ "$0" > "$1"' {inputs} {outputs}"""  # a program that takes no time
OWN = 'outputs = ["y"]\n[inputs]\n' + "".join(
    f'{x} = {{ distribution = "uniform", low = 1, high = 2 }}\n' for x in "abc"
)
JOBS = [  # a command, and the same job from Python; t is the table that the command reads, and m its emulator
    ("--help", None),
    ("init thyroid --out new.toml", "eis.write_study('thyroid', 'other.toml')"),
    ("design thyroid --runs 100 --out o.csv", "eis.hypercube('thyroid', 100)"),
    ("design thyroid --runs 100000 --out o.csv", "eis.hypercube('thyroid', 100_000)"),
    ("design thyroid-fascia --adaptive --runs 100 --out o.csv", "eis.next_runs(m, 100)"),
    ("design thyroid-fascia --adaptive --runs 1000 --out o.csv", "eis.next_runs(m, 1000)"),
    ("simulate thyroid-fascia --runs 100 --out a.csv", "eis.simulate('thyroid-fascia', 100)"),
    ("simulate thyroid-fascia --runs 400 --out b.csv", "eis.simulate('thyroid-fascia', 400)"),
    ("simulate thyroid-fascia --runs 100 --jobs 1 --out c.csv", None),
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
    (f"cohort {SURGERY} --patients 100000 --out o.parquet", f"eis.cohort({SURGERY.split()}, 10**5)"),
    (f"cohort {SURGERY} --patients 1000 --worlds 100 --cole --out o.parquet", None),
    ("sensitivity thyroid-surgery --out o", "eis.sensitivity_analysis('thyroid-surgery')"),
    ("calibrate observed5.csv thyroid-fascia --out o", "eis.calibrate(t, m)"),
    ("calibrate observed14.csv thyroid-surgery --out o", "eis.calibrate(t, 'thyroid-surgery')"),
    ("indices spectra100.csv --cole --out o.csv", "eis.indices(t, cole=True)"),
    ("indices spectra100000.csv --cole --out o.csv", "eis.indices(t, cole=True)"),
    ("classify cohort2000.csv --label tissue --save kept.json --out o", None),
    ("apply kept.json cohort2000.csv --out o.csv", "eis.apply('kept.json', t)"),
    ("apply kept.json cohort200000.csv --out o.csv", "eis.apply('kept.json', t)"),
    ("train runs100.csv --quick --out m.json", "eis.train(t, quick=True)"),
    ("train wide2000x20.csv --output y --quick --out m.json", "eis.train(t, outputs=['y'], quick=True)"),
    ("simulate own.toml --runs 20 --command COPY --out o.csv", "eis.simulate('own.toml', 20, function=sum)"),
    ("simulate own.toml --runs 2000 --command COPY --out o.csv", "eis.simulate('own.toml', 2000, function=sum)"),
    ("build own.toml --runs 100 --command COPY --out o.json", None),
    ("build parathyroid --out o.json", None),
    ("measure images1 --out o.csv", "eis.measure('images1')"),
    ("measure images20 --out o.csv", "eis.measure('images20')"),
    (f"study thyroid parathyroid {PAIR} --out s", None),
    ("study --out s", None),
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
    if kind == "observed":
        patient = eis.cohort("thyroid-fascia", 1, spectrum=True, seed=3001).filter(regex=r"^Z\d+$").iloc[0]
        chosen = patient.iloc[np.linspace(0, 13, rows).astype(int)]
        return pd.DataFrame({"output": chosen.index, "value": chosen.to_numpy(), "sd": 0.02 * chosen.to_numpy()})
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


def draw_images(folder, count):
    """Write megapixel fields, each a drawn section repeated 16 times."""
    sys.path.append(str(HERE.parent / "training_data/nuclei"))
    import draw
    from PIL import Image

    folder.mkdir()
    for k, rng in enumerate(np.random.default_rng(3001).spawn(count)):
        scene = draw.photograph(rng, draw.section(rng)[0])
        Image.fromarray((255 * np.tile(scene, (4, 4, 1))).astype(np.uint8)).save(folder / f"{k}.png")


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
    Path("own.toml").write_text(OWN)
    for k, (command, call) in enumerate(JOBS):
        if words and not any(word in command for word in words):
            continue
        read = re.search(r"[a-z]+\d+(x\d+)?\.(csv|parquet)", command)
        if read and not Path(read[0]).exists():
            eis.write_table(make(read[0]), read[0])
        if found := re.search(r"images(\d+)", command):
            draw_images(Path(found[0]), int(found[1]))
        typed = [COPY if word == "COPY" else word for word in command.replace("--out ", f"--out {k}").split()]
        seconds, peak = timed(["-m", "emulator", *typed])
        code = call and PYTHON.format(table=read and f"eis.read_table('{read[0]}')", call=call)
        inside = f"{float(subprocess.check_output([sys.executable, '-c', code])):.2g}" if code else ""
        print(f"| `{command.split(' --out ')[0]}` | {seconds:.3g} | {peak:.0f} | {inside} |", flush=True)
    for script in ("peers.py", "solver.py") if "peers" in words or not words else ():
        subprocess.run([sys.executable, HERE / script], check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main(sys.argv[1:])
