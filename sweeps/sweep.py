"""The keys of a sweep file."""

import math
from collections.abc import Sequence
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import (
    BeforeValidator,
    Field,
    PrivateAttr,
    field_serializer,
    field_validator,
    model_validator,
)

from fuzzsweep.algorithms.parameters import unknown
from fuzzsweep.algorithms.scoring.metrics import DEFAULT_METRICS
from fuzzsweep.datasets.settings import (
    FILE_NAMES,
    Location,
    Names,
    NoiseEntries,
    OneOrMore,
    SettingError,
    Settings,
    Whole,
    listed,
)
from fuzzsweep.sweeps.code.naming import as_text, digest
from fuzzsweep.sweeps.file import Document
from fuzzsweep.sweeps.file_names import UNSAFE
from fuzzsweep.sweeps.inheritance import with_inherited
from fuzzsweep.sweeps.variation import Variation

Selection: TypeAlias = Literal["held-out", "label-free", "oracle"]
SweepLike: TypeAlias = str | PathLike[str] | dict[str, Any]
Finite = Annotated[float, Field(allow_inf_nan=False)]

DEFAULT_INDEX = "structure"
BUILT_IN = {file.stem: file for file in sorted(Path(__file__).parent.glob("*.yaml"))}


def _keyed(choices: Sequence[Any]) -> dict[Any, Any]:
    """Choices by what Optuna holds for them. It takes plain values, and finds them by equality."""
    keyed: dict[Any, Any] = {}
    for choice in {digest(each): each for each in choices}.values():
        plain = choice is None or isinstance(choice, str | int | float)
        key = choice if plain else as_text(choice)
        if key in keyed:  # as 1.0 is after 1, or a tuple after a list
            key = f"{as_text(choice)} ({type(choice).__name__}, choice {len(keyed) + 1})"
        keyed[key] = choice
    return keyed


class Range(Settings):
    """One parameter of an Optuna space: `low` and `high`, or `choices`.

    With `when`, it is drawn only if each parameter named there has one of the values listed.
    """

    shorthand = "choices"

    low: Finite | None = None
    high: Finite | None = None
    log: bool = False
    step: Annotated[Finite, Field(gt=0)] | None = None
    type: Literal["float", "int"] = "float"
    choices: OneOrMore[Any] | None = None
    when: dict[str, OneOrMore[Any]] = {}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.choices is not None and self.low is None and self.high is None:
            return self
        if self.choices is not None or self.low is None or self.high is None:
            raise ValueError("Give either low and high, or choices.")
        if self.low > self.high:
            raise ValueError(f"low ({self.low:g}) is above high ({self.high:g}).")
        if self.log and (self.low <= 0 or self.step):
            raise ValueError("A log range needs a low above 0, and no step.")
        if self.type == "int" and any(n % 1 for n in (self.low, self.high, self.step or 1)):
            raise ValueError("An int range needs whole numbers.")
        return self

    @property
    def keyed(self) -> dict[Any, Any]:
        """The choices, by the plain values that stand for them in Optuna and in the manifest."""
        return _keyed(self.choices or ())

    @field_serializer("choices", when_used="json-unless-none")
    def _stored_choices(self, choices: list[Any]) -> list[Any]:
        return list(_keyed(choices))

    @field_serializer("when", when_used="json")
    def _stored_when(self, when: dict[str, list[Any]]) -> dict[str, list[Any]]:
        return {name: list(_keyed(values)) for name, values in when.items()}

    @property
    def examples(self) -> list[Any]:
        """Every choice, or both ends of the range and a value within it."""
        if self.low is None or self.high is None:
            return self.choices or []
        if self.type == "int":
            return [int(self.low), int(self.high)]
        within = self.low + (self.step or (self.high - self.low) / math.pi)
        return [self.low, self.high, min(within, self.high)]


class Search(Settings):
    null_is_default = True

    evaluations: Annotated[Whole, Field(le=10_000)] = 30
    space: Annotated[dict[str, Range], Field(min_length=1)]
    sampler: Literal["tpe", "random", "qmc"] = "tpe"
    generation: Whole = 4  # evaluations asked at once; the same on any number of workers
    prune: bool = True


Grid = Annotated[dict[str, OneOrMore[Any]], Field(min_length=1)]


class Entry(Settings):
    """One item of `algorithms`."""

    shorthand = "name"
    null_is_default = True

    name: Any = None
    masks: str | None = None  # instead of a name: the files of results made elsewhere
    label: str | None = None
    params: Annotated[dict[str, Any], BeforeValidator(lambda params: params or {})] = {}
    params_for: dict[str, dict[str, Any]] = {}  # by dataset, over `params`
    features: Any = None
    grid: Annotated[list[Grid], BeforeValidator(listed), Field(min_length=1)] = [{}]
    optuna: Search | None = None
    ablation: bool = False
    threads: Whole | None = None  # these two replace what the method's `needs` say
    gpus: Annotated[int, Field(ge=0, strict=True)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _parameters_are_nested(cls, written: Any) -> Any:
        if not isinstance(written, dict):
            return written
        for key in written:
            if not get_close_matches(str(key).lower(), cls.model_fields):
                message = unknown("key", key, cls.model_fields)
                raise SettingError(f"{message} Parameters go under params or grid.", key)
        return written

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.name is None) == (self.masks is None):
            raise ValueError("An algorithm needs either a name or masks.")
        if self.optuna and "grid" in self.model_fields_set:
            raise ValueError("Give either a grid or optuna, not both.")
        if self.masks and self.model_fields_set - {"masks", "label", "ablation"}:
            raise ValueError("Masks take a label, but no parameters, features, threads or GPUs.")
        return self

    @property
    def grid_size(self) -> int:
        return sum(math.prod(map(len, grid.values())) for grid in self.grid)

    @property
    def is_tuned(self) -> bool:
        return self.optuna is not None or self.grid_size > 1

    @property
    def follows_reference(self) -> bool:
        """Whether it is an ablation that takes the parameters chosen for the reference."""
        return self.ablation and not self.is_tuned and self.masks is None


class MetricEntry(Settings):
    shorthand = "name"
    null_is_default = True

    name: Any
    label: str | None = None
    params: dict[str, Any] = {}
    lower_is_better: bool = False
    fits: Literal["all", "selected"] | None = None  # those to compute it for


def _kind_of(dataset: dict[Any, Any]) -> type[Settings] | None:
    from fuzzsweep.datasets.kinds import KINDS  # reading a run's manifest needs none of them

    return KINDS.get(str(dataset.get("kind")))


class Sweep(Settings):
    null_is_default = True

    name: str
    description: str = ""
    extends: Annotated[Any, FILE_NAMES] = None  # a sweep whose keys hold where this one is silent
    seed: int = 0
    trials: Whole = 1
    draws: Whole = 1
    metrics: OneOrMore[MetricEntry] = [MetricEntry(name=name) for name in DEFAULT_METRICS]
    datasets: OneOrMore[Annotated[Any, Names(model=_kind_of)]]
    noise: NoiseEntries = ["none"]
    algorithms: OneOrMore[Entry]
    select: Selection | None = None
    folds: Annotated[Whole, Field(ge=2)] = 5
    index: str = DEFAULT_INDEX
    timeout: Annotated[Finite, Field(gt=0)] | None = None
    label_maps: Literal["selected", "all", "none"] = "selected"
    aggregate: Literal["mean", "best-five"] = "mean"
    published: Location | None = None
    reference: str | None = None

    _inherited_keys: frozenset[str] = PrivateAttr(frozenset())
    _variation: Variation = PrivateAttr(default_factory=Variation)
    _data_folder: Path = PrivateAttr(Path())

    @property
    def variation(self) -> Variation:
        return self._variation

    @property
    def data_folder(self) -> Path:
        """What the paths in `datasets` start from: the folder of the file that lists them."""
        return self._data_folder

    def may_idle(self, key: str) -> bool:
        """Whether this key may have no effect, because it was written for other cases than these.

        That is so if it comes through `extends`, or if only some of the cases are run.
        """
        return key in self._inherited_keys or bool(self._variation.cases)

    @field_validator("published")
    @classmethod
    def _or_a_papers_own(cls, file: Path | None) -> Path | None:
        ours = file and Path(__file__).with_name(file.name)
        return (
            ours
            if file and ours and not file.exists() and ours.suffix == ".csv" and ours.exists()
            else file
        )

    @property
    def usual_folder(self) -> Path:
        """runs/NAME, with what a path cannot hold on every system replaced."""
        return Path("runs", UNSAFE.sub("_", self.name))

    @model_validator(mode="after")
    def _ablations_have_a_reference(self) -> Self:
        for position, entry in enumerate(self.algorithms):
            if entry.ablation and self.reference is None:
                message = "An ablation needs `reference:`, the label of the method that it varies."
                raise SettingError(message, "algorithms", position, "ablation")
        return self


def open_sweep(sweep: SweepLike, variation: Variation | None = None) -> tuple[Sweep, Document]:
    """Read and check a sweep, from a dict, a file or the name of a built-in one."""
    if isinstance(sweep, dict):
        document = Document(sweep)
    elif Path(sweep).is_file() or str(sweep) in BUILT_IN:
        file = Path(sweep) if Path(sweep).is_file() else BUILT_IN[str(sweep)]
        document = Document.read(file, Sweep)
    elif Path(sweep).is_dir():
        raise ValueError(f"{sweep} is a folder. Name the sweep's file, also to resume a run.")
    else:
        raise ValueError(
            f"There is no file {sweep}. {unknown('built-in sweep', str(sweep), BUILT_IN)}"
        )
    document = with_inherited(document, Sweep, BUILT_IN)
    if variation:
        document = variation.applied(document, Sweep)
    with document.blamed():
        named = {"name": document.file.stem if document.file else "sweep"} | document.content
        opened = Sweep.model_validate(named, context={"folder": document.folder})
    opened._inherited_keys = frozenset(document.sources) - {way[0] for way in document.overridden}
    opened._variation = variation or Variation()
    source = document.sources.get("datasets", document)
    opened._data_folder = document.folder if source.file in BUILT_IN.values() else source.folder
    return opened, document
