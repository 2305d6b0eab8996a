"""The report's figures: which there are, and what goes in each panel."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations, product
from pathlib import Path

from matplotlib.axes import Axes

from emulator.report import questions, sensitivity, spectra, style, tissue
from emulator.report.results import StudyResults
from emulator.report.separability import roc_curves
from emulator.report.validation import save_validation

Saver = Callable[[Path], None]
_Panel = tuple[str, Callable[..., Axes]]  # a title, and what draws on `ax`


def figures(r: StudyResults) -> Iterator[tuple[str, Saver]]:
    """Yield each figure's name, and what saves it."""
    names, groups = [study.name for study in r.studies], r.distinct("auc", "comparison")
    for k, name in enumerate(names, 1):
        outputs, own = r.indices(name), partial(r.rows, study=name)
        yield f"curves-{k}", partial(sensitivity.save_curves, own("convergence"), own("main_effects"), outputs)
        yield f"validation-{k}", partial(save_validation, own("validation_runs"), outputs)
        yield f"sensitivity-{k}", partial(sensitivity.save_indices, own("sensitivity"), outputs)

    def each(table: str, draw: Callable[..., Axes], *keys: str, **options: object) -> list[_Panel]:
        """Make a panel for each combination of the keys that has rows."""
        combos = product(
            *(r.distinct(table, key) if key != "measurement" else sorted(r.distinct(table, key)) for key in keys)
        )
        parts = [(", ".join(combo), r.rows(table, **dict(zip(keys, combo, strict=True)))) for combo in combos]
        return [(title, partial(draw, rows, **options)) for title, rows in parts if len(rows)]

    bands = r.rows("spectra")
    if len(bands):
        bands = bands.assign(comparison=bands["study"].map({s.name: s.comparison or "all" for s in r.studies}))
        shared = bands.groupby(["comparison", "tissue"])["study"].transform("nunique") > 1
        bands = bands.assign(tissue=bands["tissue"].where(~shared, bands["study"]))
    pairs = {group: list(combinations(r.distinct("auc", "feature", comparison=group)[:3], 2)) for group in groups}
    layouts: dict[str, tuple[list[_Panel], int, tuple[float, float]]] = {
        "spectra": (
            [(str(group), partial(spectra.spectrum_bands, rows, part)) for part in "ZX" if len(bands) for group, rows in bands.groupby("comparison", sort=False)],
            2, (4.4, 2.8),
        ),
        "scales": (each("sensitivity", sensitivity.total_heatmap, "study"), 2, (4.6, 3.3)),
        "frequencies": (each("frequencies", sensitivity.frequency_curves, "study"), 2, (4.8, 2.8)),
        "published": ([("", partial(sensitivity.against_published, r.rows("published_prcc")))] * ("published_prcc" in r.tables), 1, (4.4, 3.8)),
        "scatter": ([(g, partial(spectra.index_scatter, r.rows("patients", comparison=g), *pair)) for g in groups for pair in pairs[g]], 3, (3.4, 2.9)),
        "roc": ([(g, partial(roc_curves, r.rows("roc_curves", comparison=g), r.rows("auc", comparison=g))) for g in groups], 2, (4.2, 3.6)),
        "protocol": (each("protocol", questions.protocol_spread, "comparison"), 2, (4.2, 2.8)),
        "features": (each("features", questions.feature_dots, "comparison"), 2, (4.8, 3.4)),
        "placements": (each("placements", questions.auc_curves, "comparison", x="placements"), 2, (4.4, 3.0)),
    }  # fmt: skip
    for table, x in {"fascia": "d_fascia_mm", "offset": "probe_offset_mm", "learning": "patients_a_tissue"}.items():
        layouts[table] = each(table, questions.auc_curves, "comparison", "measurement", x=x), 2, (4.4, 3.3)
    if r.patient:
        scales = (tissue.draw_cells, tissue.draw_follicles, tissue.draw_section)
        layouts["model"] = [("", partial(draw, r.patient)) for draw in scales], 3, (3.2, 3.2)
        maps = [
            partial(tissue.potential_map, r.rows("potential"), r.patient, plane) for plane in ("surface", "section")
        ]
        layouts["potential"] = [("", draw) for draw in maps], 2, (4.8, 3.5)
    for name, (panels, columns, size) in layouts.items():
        if panels:
            yield name, partial(_save, panels, columns, size)


def _save(panels: Sequence[_Panel], columns: int, size: tuple[float, float], stem: Path) -> None:
    with style.panels(stem, len(panels), columns, size) as axes:
        for ax, (title, draw) in zip(axes, panels, strict=True):
            draw(ax=ax)
            if title:
                ax.set_title(style.short(title, 45))
