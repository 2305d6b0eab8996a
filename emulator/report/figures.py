"""The report's figures: which there are, and what goes in each panel."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations, product
from pathlib import Path

from matplotlib.axes import Axes

from emulator.report import calibration, questions, sensitivity, spectra, style, tissue, uncertainty
from emulator.report.results import StudyResults
from emulator.report.separability import roc_curves
from emulator.report.validation import save_validation
from emulator.report.words import input_words, tissue_words

Saver = Callable[[Path], None]
_Panel = tuple[str, Callable[..., Axes]]  # a title, and what draws on `ax`
_Layout = tuple[str, Sequence[_Panel], int, tuple[float, float]]  # a name, panels, columns, and a panel's inches

_CALIBRATED: dict[str, Callable[..., Axes]] = {
    "calibrated_check": calibration.predictive_check,
    "calibrated_robustness": uncertainty.auc_ranges,
}
_CURVES = {"fascia": "d_fascia_mm", "offset": "probe_offset_mm", "learning": "patients_a_tissue"}


def figures(r: StudyResults) -> Iterator[tuple[str, Saver]]:
    """Yield each figure's name, and what saves it."""
    for k, study in enumerate(r.studies, 1):
        outputs, own = r.indices(study.name), partial(r.rows, study=study.name)
        yield f"validation-{k}", partial(save_validation, own("validation_runs"), outputs)
        if not len(own("sensitivity")):
            continue
        yield f"curves-{k}", partial(sensitivity.save_curves, own("convergence"), own("main_effects"), outputs)
        yield f"sensitivity-{k}", partial(sensitivity.save_indices, own("sensitivity"), outputs)
    for name, panels, columns, size in (*_of_studies(r), *_of_comparisons(r), *_of_unknowns(r)):
        if panels:
            yield name, partial(_save, panels, columns, size)


def _of_studies(r: StudyResults) -> Iterator[_Layout]:
    if r.patient:
        scales = (tissue.draw_cells, tissue.draw_follicles, tissue.draw_section)
        yield "model", [("", partial(draw, r.patient)) for draw in scales], 3, (3.2, 3.5)
        field = partial(tissue.potential_map, r.rows("potential"), r.patient)
        yield "potential", [("", partial(field, plane)) for plane in ("surface", "section")], 2, (4.8, 3.5)
    if len(bands := r.rows("spectra")):
        bands = bands.assign(comparison=bands["study"].map({s.name: s.comparison or "main" for s in r.studies}))
        shared = bands.groupby(["comparison", "tissue"])["study"].transform("nunique") > 1
        groups = bands.assign(tissue=bands["tissue"].where(~shared, bands["study"])).groupby("comparison", sort=False)
        explored = r.distinct("robustness", "comparison")
        for stem, wanted in {"spectra": False, "surgery-spectra": True}.items():
            chosen = [(str(name), rows) for name, rows in groups if (name in explored) == wanted]
            drawn = [(name, partial(spectra.spectrum_bands, rows, part)) for part in "ZX" for name, rows in chosen]
            yield stem, drawn, 2, (4.4, 2.8)
    yield "scales", _each(r, "sensitivity", sensitivity.total_heatmap, "study"), 2, (4.6, 3.3)
    yield "frequencies", _each(r, "frequencies", sensitivity.frequency_curves, "study"), 2, (4.8, 2.8)
    yield "published", _each(r, "published_prcc", sensitivity.against_published), 1, (4.4, 3.8)


def _of_comparisons(r: StudyResults) -> Iterator[_Layout]:
    scatters: list[_Panel] = []
    curves: list[_Panel] = []
    for name in r.distinct("auc", "comparison"):
        own = partial(r.rows, comparison=name)
        pairs = combinations(own("auc")["feature"][:3], 2)
        scatters += [(name, partial(spectra.index_scatter, own("patients"), x, y)) for x, y in pairs]
        curves.append((name, partial(roc_curves, own("roc_curves"), own("auc"))))
    yield "scatter", scatters, 3, (3.4, 2.9)
    yield "roc", curves, 2, (4.2, 3.6)
    yield "protocol", _each(r, "protocol", questions.protocol_spread, "comparison"), 2, (4.2, 2.8)
    yield "features", _each(r, "features", questions.feature_dots, "comparison"), 2, (4.8, 3.4)
    yield "placements", _each(r, "placements", partial(questions.auc_curves, x="placements"), "comparison"), 2, (4.4, 3)
    for table, x in _CURVES.items():
        yield table, _each(r, table, partial(questions.auc_curves, x=x), "comparison", "measurement"), 2, (4.4, 3.3)


def _of_unknowns(r: StudyResults) -> Iterator[_Layout]:
    """Each panel that must be read is a figure of its own, so that a narrow page can stack them."""
    sections = [(tissue_words(name), partial(tissue.draw_section, each)) for name, each in r.sections.items()]
    yield "sections", sections, 2, (3.3, 3.1)
    for group in r.distinct("robustness", "comparison")[:1]:
        own = partial(r.rows, comparison=group)
        for k, other in enumerate(r.distinct("robustness", "against", comparison=group), 1):
            title = uncertainty.against_title(own("robustness")["positive"].iloc[0], other)
            ranges, drivers = own("robustness", against=other), own("drivers", against=other)
            yield f"robustness-{k}", [(title, partial(uncertainty.auc_ranges, ranges))], 1, (4.2, 3.1)
            yield f"drivers-{k}", [(title, partial(uncertainty.driver_bars, drivers))], 1, (4.2, 3.1)
        for table, draw in _CALIBRATED.items():
            title = "" if table == "calibrated_check" else "Calibrated"  # the check has its legend there
            yield (table.replace("_", "-"), [(title, partial(draw, own(table)))] * bool(len(own(table))), 1, (4.2, 3.1))
        for k, name in enumerate(r.distinct("sweep", "input", comparison=group), 1):
            curves = partial(uncertainty.sweep_curves, own("sweep", input=name), name)
            yield f"sweep-{k}", [(input_words(name).removeprefix("the ").capitalize(), curves)], 1, (4.2, 4.0)


def _each(r: StudyResults, table: str, draw: Callable[..., Axes], *keys: str) -> list[_Panel]:
    """Make a panel for each combination of the keys that has rows."""
    combos = product(*(r.distinct(table, key) for key in keys))
    parts = [(", ".join(combo), r.rows(table, **dict(zip(keys, combo, strict=True)))) for combo in combos]
    return [(title, partial(draw, rows)) for title, rows in parts if len(rows)]


def _save(panels: Sequence[_Panel], columns: int, size: tuple[float, float], stem: Path) -> None:
    with style.panels(stem, len(panels), columns, size) as axes:
        for ax, (title, draw) in zip(axes, panels, strict=True):
            draw(ax=ax)
            if title:
                ax.set_title(style.short(title, 45))
