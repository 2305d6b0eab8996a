"""The report's conclusions, put into words from the result tables."""

from collections.abc import Iterator

import pandas as pd

from emulator.errors import listed
from emulator.report.results import StudyResults


def findings(r: StudyResults) -> list[str]:
    sentences = [*_poor(r), *_separation(r), *_fascia(r), *_offset(r), *_patients(r), *_drivers(r)]
    scores = pd.concat(
        [r.rows("validation", study=s.name).set_index("output").loc[r.indices(s.name)] for s in r.studies]
    )
    worst = scores["relative_rmse"].max()
    return [*sentences, f"The emulators' leave-one-out error on the indices is at most {worst:.2%} RMS."]


def disagreements(r: StudyResults) -> list[str]:
    """State every way in which the results differ from the paper's."""
    sentences = []
    if len(prcc := r.rows("published_prcc")):
        counts = prcc["disagreement"].value_counts()
        gaps = {method: (prcc[method] - prcc["published"]).abs().mean() for method in ("prcc", "spearman")}
        sentences.append(
            f"Of {len(prcc)} published coefficients, {counts.get('opposite sign', 0)} have the opposite sign to our "
            f"PRCC. Ours has a higher level in {counts.get('our PRCC has a higher level', 0)} and a lower one in "
            f"{counts.get('our PRCC has a lower level', 0)}. On average they differ from our PRCC by "
            f"{gaps['prcc']:.2f}, and from our Spearman coefficient by {gaps['spearman']:.2f}."
        )
    areas = r.rows("auc")
    for row in areas.dropna(subset="published").to_dict("records") if "published" in areas else ():
        ours, theirs, where = row["auc"], row["published"], f"{row['feature']} in the {row['comparison']} comparison"
        if abs(theirs - ours) > (margin := 1.96 * _standard_error(ours, 100)):
            sentences.append(
                f"The AUC of {where} is {ours:.3f} against the paper's {theirs:.3f}, further apart than 100 patients "
                f"a tissue would explain (±{margin:.3f})."
            )
        if (ours - 0.5) * (row["published_in_vivo"] - 0.5) < 0:
            in_vivo = row["published_in_vivo"]
            sentences.append(f"The AUC of {where} is {ours:.3f}, but in surgery it ran the other way: {in_vivo:.3f}.")
    protocol = r.rows("protocol")
    for (group, name), rows in (
        protocol.groupby(["comparison", "classifier"], sort=False) if "published_auc" in protocol else ()
    ):
        for column, words in {"auc": "AUC", "accuracy": "accuracy"}.items():
            theirs, low, high = rows[f"published_{column}"].iloc[0], rows[column].min(), rows[column].max()
            if theirs < low - 5e-4 or theirs > high + 5e-4:
                sentences.append(
                    f"The paper's {words} of {theirs:.3f} for {name} in the {group} comparison lies outside our "
                    f"{len(rows)} cohorts' range, {low:.3f} to {high:.3f}."
                )
    return sentences


def _standard_error(area: float, patients: int) -> float:
    """Hanley and McNeil's approximation, for classes of equal size."""
    area = max(area, 1 - area)
    spread = area / (2 - area) + 2 * area**2 / (1 + area) - 2 * area**2
    return float(((area * (1 - area) + (patients - 1) * spread) / patients**2) ** 0.5)


def _poor(r: StudyResults) -> Iterator[str]:
    scores = r.rows("validation")
    poor = scores[scores["note"].str.startswith("poorly")]
    for study, rows in poor.groupby("study", sort=False):
        outputs = listed(rows["output"])
        yield f"In {study}, these outputs are poorly emulated, so do not rely on results that rest on them: {outputs}."


def _separation(r: StudyResults) -> Iterator[str]:
    for group in r.distinct("auc", "comparison"):
        best = max(r.rows("auc", comparison=group).to_dict("records"), key=lambda row: abs(row["auc"] - 0.5))
        sentence = (
            f"In the {group} comparison the best single index is {best['feature']}, which is higher in "
            f"{best['higher']} (AUC {max(best['auc'], 1 - best['auc']):.3f}). A classifier on all the indices "
            f"reaches {r.rows('scores', comparison=group)['auc'].max():.3f}."
        )
        if len(noisy := r.rows("features", comparison=group, measurement="with error")):
            areas = noisy[noisy["classifier"] != "Bayes' rule"].set_index("feature")["auc"]
            sentence += f" With measurement error that is {areas['indices']:.3f}"
            if areas.max() - areas["indices"] > 0.005:
                sentence += f", and the best features, the {areas.idxmax()}, reach {areas.max():.3f}"
            sentence += "."
        if "note" in (rows := r.rows("auc", comparison=group)) and rows["note"].iloc[0]:
            sentence += " These figures rest on poorly emulated outputs."
        yield sentence


def _fascia(r: StudyResults) -> Iterator[str]:
    for group in r.distinct("fascia_limits", "comparison"):
        limits = r.rows("fascia_limits", comparison=group, measurement="with error").dropna(subset="most_fascia_mm")
        phrases = [
            f"{'at least ' if row['note'] else ''}{row['most_fascia_mm']:.2g} mm for {row['feature']}"
            for row in limits.replace({"feature": {"^classifier": "a classifier"}}, regex=True).to_dict("records")
        ]
        opening = f"In the {group} comparison, with measurement error"
        if phrases:
            yield f"{opening}, the most fascia that may remain for an AUC of 0.9 is {', '.join(phrases)}."
        else:
            yield f"{opening}, nothing reaches an AUC of 0.9, however little fascia remains."


def _offset(r: StudyResults) -> Iterator[str]:
    phrases = []
    for group in r.distinct("offset", "comparison"):
        rows = r.rows("offset", comparison=group, measurement="with error", feature="classifier on indices")
        phrases.append(f"from {rows['auc'].iloc[0]:.3f} to {rows['auc'].iloc[-1]:.3f} ({group})")
    if phrases:
        yield (
            f"Sliding the probe {r.rows('offset')['probe_offset_mm'].max():g} mm off the gland's centre takes the AUC "
            f"of a classifier on noisy indices {' and '.join(phrases)}."
        )


def _patients(r: StudyResults) -> Iterator[str]:
    phrases = []
    for group in r.distinct("learning", "comparison"):
        rows = r.rows("learning", comparison=group, feature="svm on indices")
        rows = noisy if len(noisy := rows[rows["measurement"] == "with error"]) else rows
        enough = rows.loc[rows["low"] >= rows["auc"].iloc[-1] - 0.05, "patients_a_tissue"]
        phrases.append(f"{enough.min() if len(enough) else 'over ' + str(rows['patients_a_tissue'].max())} ({group})")
    if phrases:
        yield (
            "For nine clinical studies in ten to train an SVM on the indices to within 0.05 of the AUC that 1,000 "
            f"patients of each tissue give, each tissue needs this many patients: {', '.join(phrases)}."
        )


def _drivers(r: StudyResults) -> Iterator[str]:
    """Name the one input that weighs most on any index, in each study."""
    phrases = []
    for study in r.studies:
        totals = r.rows("sensitivity", study=study.name, method="sobol_total", note="")
        for row in totals[totals["output"].isin(r.indices(study.name))].nlargest(1, "value").to_dict("records"):
            phrases.append(f"{row['input']} on {row['output']} in {study.name} ({row['value']:.2f})")
    if phrases:
        yield f"The strongest single influences, as total Sobol indices, are {', '.join(phrases)}."
