"""Trained classifiers with all that they need to call new rows, and their file."""

from pathlib import Path
from typing import Self

from emulator.core.documents import Format
from emulator.core.errors import InputError
from emulator.core.schema import Record
from emulator.core.threads import on_all_cores
from emulator.separability.calls import Trained, train
from emulator.separability.familiar import Familiar
from emulator.separability.scoring import Classes
from emulator.separability.steps import holds_rows
from emulator.separability.transforms import quiet_fits
from emulator.separability.validation import Classification
from emulator.separability.votes import fair_rules
from emulator.spectra.instrument import Instrument

FORMAT = Format("eis-emulator classifiers", "classifiers", "a file of classifiers", "classify --save")


class Classifiers(Record):
    """These fields are the file's schema."""

    columns: list[str]
    categories: dict[str, list[str]]  # the levels of those columns that are no numbers
    features: list[str]
    instrument: Instrument | None
    length_unit: str | None = None
    label: str
    names: list[str]
    negatives: tuple[str, ...] = ()  # the labels that the first of two names stands for
    share: float
    prevalence: float | None
    group: str | None
    unit: str | None
    divided: bool  # whether a group could hold several units
    rule: str  # of each row's `NAME_vote`
    familiar: Familiar
    models: dict[str, Trained]

    @classmethod
    def of(cls, found: Classification) -> Self:
        """Fit the classifiers to all the rows that were cross-validated."""
        samples, rules = found.samples, fair_rules(found.samples)

        def fitted(name: str) -> Trained:
            return train(name, found.models[name], samples, rules, found.sensitivity, found.seed)

        with quiet_fits():
            models = dict(zip(found.models, on_all_cores(fitted, list(found.models)), strict=True))
        return cls(
            columns=list(samples.columns),
            categories=samples.categories,
            features=list(samples.features),
            instrument=samples.instrument,
            length_unit=samples.length_unit,
            label=samples.label,
            names=list(samples.names),
            negatives=samples.negatives,
            share=found.classes.share,
            prevalence=found.classes.prevalence,
            group=samples.group,
            unit=samples.unit or samples.likely_unit,
            divided=samples.divided,
            rule=found.rule,
            familiar=Familiar.of(samples, found.seed),
            models=models,
        )

    @property
    def classes(self) -> Classes:
        return Classes(self.names, self.share, self.prevalence)

    @property
    def holding_rows(self) -> list[str]:
        """Name the classifiers from which training rows could be read back."""
        return [name for name, model in self.models.items() if holds_rows(model.steps)]


ClassifiersSource = Classifiers | Classification | str | Path


def load_classifiers(source: ClassifiersSource) -> Classifiers:
    if isinstance(source, Classifiers):
        return source
    if isinstance(source, Classification):
        if not source.kept:
            source.kept.append(Classifiers.of(source))
        kept: Classifiers = source.kept[0]
        return kept
    if not Path(source).is_file():
        raise InputError(f"{source}: there is no such file. `classify --save` makes one.")
    return FORMAT.read(Path(source), Classifiers.model_validate)


def save_classifiers(source: ClassifiersSource, path: str | Path) -> None:
    """Write them as JSON. `svm` and `knn` hold the features of training rows, but no file holds a row's name."""
    FORMAT.write(load_classifiers(source).model_dump(mode="json"), Path(path))
