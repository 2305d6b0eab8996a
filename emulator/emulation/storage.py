"""An emulator as versioned JSON. Nothing in the file is ever run.

The records here are the file's schema, and the classes may change without them.
"""

import json
from math import isnan
from pathlib import Path
from typing import Any

import numpy as np

from emulator.core.arrays import FloatArray
from emulator.core.documents import Array, Format
from emulator.core.schema import Record
from emulator.emulation.emulator import Emulator
from emulator.emulation.spectral import SpectralEmulator
from emulator.gp.kernel import Kernel, Shape, Term
from emulator.gp.member import Member
from emulator.gp.process import ErrorScale, Process
from emulator.gp.scaling import Scaling
from emulator.spectra.instrument import Instrument, meaning
from emulator.study.study import UNSTATED, validated

_AS_THEY_ARE = ("y", "shares", "held_out", "held_out_sd")  # of a process


class _Scaling(Record):
    sign: Array
    centre: Array
    spread: Array


class _Term(Record):
    shape: Shape
    variance: float
    metric: Array


class _Kernel(Record):
    warp: Array
    trend: float
    terms: list[_Term]
    noise: float


class _Member(Record):
    x_scaling: _Scaling
    y_scaling: _Scaling
    kernel: _Kernel
    weights: Array


class _ErrorScale(Record):
    inflation: Array
    doubt: Array
    tilt: Array


class _Process(Record):
    outputs: tuple[str, ...]
    rows: list[int]  # of the emulator's runs
    adaptive: list[int]  # the places, among those, of the runs that are no fair sample
    y: Array
    members: list[_Member]
    shares: Array
    held_out: Array
    held_out_sd: Array  # before each output's inflation
    error: _ErrorScale


class _Emulator(Record):
    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    bounds: Array
    fixed: dict[str, float]
    tissue_model: bool  # if so, it holds every other scalar of that model at its default, later ones included
    closed_form: bool = False  # whether the processes give the outputs over those of `tissue/approximation.py`
    instrument: Instrument | None
    study: dict[str, Any] | None  # the keys of a study file
    runs: Array
    failed: list[list[float]] = []  # noqa: RUF012 (pydantic copies it)
    processes: list[_Process]


def _from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had the runs in each process, and no instrument but its study's."""
    runs: dict[tuple[float, ...], int] = {}
    processes = []
    for process in map(dict, content["processes"]):
        rows = [runs.setdefault(tuple(row), len(runs)) for row in process.pop("x")]
        adaptive = [k for k, fair in enumerate(process.pop("fair")) if not fair]
        sd = np.array(process["held_out_sd"])[:, :1] / (process["inflation"][0] or np.nan)
        processes.append(process | {"rows": rows, "adaptive": adaptive, "held_out_sd": np.nan_to_num(sd, nan=1)})
    study, fixed, instrument = content["study"], content["fixed"], None
    tissue_model = not study["outputs"] if study else "d_membrane_nm" in fixed and "d_ecs_um" in content["inputs"]
    if tissue_model and not study:
        discs = f"{fixed['d_electrode_mm']:.6g} mm" if "d_electrode_mm" in fixed else None
        count = max([2, *(found[1] for name in content["outputs"] if (found := meaning(name)))])
        instrument = Instrument(count=count, discs=discs)
    return content | {
        "runs": list(runs),
        "processes": processes,
        "tissue_model": tissue_model,
        "instrument": instrument,
    }


def _from_format_2(content: dict[str, Any]) -> dict[str, Any]:
    """Format 2 had one member in each process, and one factor on its sd for all inputs."""
    processes, level = [], [0.0] * (len(content["inputs"]) + 1)
    for process in map(dict, content["processes"]):
        member = {name: process.pop(name) for name in ("x_scaling", "y_scaling", "kernel", "weights")}
        error = {"inflation": process.pop("inflation"), "doubt": [0.0] * len(process["outputs"]), "tilt": level}
        processes.append(process | {"members": [member], "shares": [1.0], "error": error})
    return content | {"processes": processes}


FORMAT = Format("eis-emulator", "emulator", "an emulator", "train", [_from_format_1, _from_format_2])


def write_emulator(model: Emulator, path: Path) -> None:
    validation = json.loads(model.validation.to_json(orient="records", double_precision=15))
    FORMAT.write(_stored(model).model_dump(mode="json"), path, validation=validation)


def read_emulator(path: Path) -> Emulator:
    return FORMAT.read(path, lambda content: _restored(_Emulator.model_validate(content), str(path)))


def _stored(model: Emulator) -> _Emulator:
    runs: dict[tuple[float, ...], int] = {}
    processes = [
        _Process(
            outputs=outputs,
            rows=[runs.setdefault(tuple(row), len(runs)) for row in p.x.tolist()],
            adaptive=np.flatnonzero(~p.fair).tolist(),
            members=[_Member.model_validate(member, from_attributes=True) for member in p.members],
            error=_ErrorScale(**vars(p.error)),
            **{name: getattr(p, name) for name in _AS_THEY_ARE},
        )
        for outputs, p in model.processes.items()
    ]
    return _Emulator(
        name=model.name,
        inputs=model.inputs,
        outputs=model.outputs,
        bounds=model.bounds,
        fixed={name: value for name, value in model.fixed.items() if not isnan(value)},
        tissue_model=any(map(isnan, model.fixed.values())),
        closed_form=isinstance(model, SpectralEmulator),
        instrument=model.recorded,
        study=model.study.model_dump(mode="json", exclude_none=True) if model.study else None,
        runs=np.array(list(runs)),
        failed=model.failed.tolist(),
        processes=processes,
    )


def _restored(stored: _Emulator, source: str) -> Emulator:
    processes = {
        p.outputs: Process(
            x=stored.runs[p.rows],
            fair=~np.isin(np.arange(len(p.rows)), p.adaptive),
            members=tuple(_member(each, stored.runs[p.rows]) for each in p.members),
            error=ErrorScale(**dict(p.error)),
            **{name: getattr(p, name) for name in _AS_THEY_ARE},
        )
        for p in stored.processes
    }
    unstated = {name: value for name, value in UNSTATED.items() if stored.tissue_model and name not in stored.inputs}
    return (SpectralEmulator if stored.closed_form else Emulator)(
        name=stored.name,
        inputs=stored.inputs,
        outputs=stored.outputs,
        bounds=stored.bounds,
        fixed=unstated | stored.fixed,
        study=validated(stored.study, source) if stored.study else None,
        recorded=stored.instrument,
        failed=np.reshape(stored.failed, (-1, len(stored.inputs))),
        processes=processes,
    )


def _member(stored: _Member, x: FloatArray) -> Member:
    kernel = stored.kernel
    return Member(
        x=x,
        x_scaling=Scaling(**dict(stored.x_scaling)),
        y_scaling=Scaling(**dict(stored.y_scaling)),
        kernel=Kernel(kernel.warp, kernel.trend, tuple(Term(**dict(term)) for term in kernel.terms), kernel.noise),
        weights=stored.weights,
    )
