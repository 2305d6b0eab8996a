"""The report: one HTML file that holds its own figures."""

import base64
import platform
from functools import partial
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from emulator.core.files import atomic_write
from emulator.core.progress import Progress, quietly
from emulator.core.threads import in_processes
from emulator.report.figures import figures
from emulator.report.results import StudyResults
from emulator.report.words import input_words

_LIBRARIES = "eis-emulator scikit-fem GPy SALib scikit-learn pydoe numpy scipy pandas seaborn"


def write_report(results: StudyResults, out: Path, progress: Progress = quietly) -> None:
    """Save every figure in `out/figures`, as PNG and SVG, and then `out/report.html`."""
    savers = dict(figures(results))
    stems = {name: out / "figures" / name for name in savers}
    saved = in_processes([partial(save, stems[name]) for name, save in savers.items()])
    list(progress(saved, len(savers), "Drawing"))
    environment = Environment(
        loader=PackageLoader("emulator.report", ""), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters |= {"cell": _cell, "words": input_words}
    page = environment.get_template("report.html").render(
        r=results,
        images={name: base64.b64encode(stem.with_suffix(".png").read_bytes()).decode() for name, stem in stems.items()},
        versions={"Python": platform.python_version()} | {name: version(name) for name in _LIBRARIES.split()},
    )
    with atomic_write(out / "report.html") as temporary:
        temporary.write_text(page, encoding="utf-8")


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    if pd.isna(value):
        return ""
    return (
        f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.3f}" if 0.01 <= abs(value) < 1000 else f"{value:.2g}"
    )
