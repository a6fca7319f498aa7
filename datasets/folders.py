"""The user's own images, with masks paired to them by name."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import chain, compress, groupby
from pathlib import Path
from typing import Annotated, Any, Literal

from PIL import ImageColor
from pydantic import (
    AfterValidator,
    BeforeValidator,
    PrivateAttr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from fuzzsweep.datasets.case import Recipe, as_argument
from fuzzsweep.datasets.dataset import CaseSettings, Dataset, SourceSettings, none_or_more
from fuzzsweep.datasets.finding import Found, check_distinct, find_given, paths_of, without
from fuzzsweep.datasets.images import ROI_RULES, case_recipe, image_source
from fuzzsweep.datasets.io.axes import checked_axes
from fuzzsweep.datasets.io.formats import is_single, open_stored, stem_of
from fuzzsweep.datasets.io.raster import checked_spacing
from fuzzsweep.datasets.masks import Label
from fuzzsweep.datasets.pairing import PairingError, masks_among, pair
from fuzzsweep.datasets.scale import checked_range
from fuzzsweep.datasets.settings import (
    FILE_NAMES,
    OneOrMore,
    SettingError,
    Settings,
    from_folder,
    is_path,
    listed,
    reading,
)


def _paired(
    images: list[Found], masks: list[Found], suffix: str | None = None, key: str = "truth"
) -> list[list[Found]]:
    # A position in a list is not the number in a file's name.
    loosely = not any(file.counted for file in images + masks)
    try:
        pairs = pair([f.name for f in images], [f.name for f in masks], suffix, loosely=loosely)
    except PairingError as error:
        files = [masks[i] for i in error.masks] + [images[i] for i in error.images]
        text = error.text if key == "truth" else f"`{key}` pairs as masks do. {error.text}"
        raise SettingError(text.format(*files), key) from error
    return [[masks[i] for i in positions] for positions in pairs]


def _one_for_each(images: list[Found], files: list[Found], key: str) -> list[Found]:
    """Each image's region or further channel, paired without fixed endings such as `_t1`."""
    if len(files) == 1 and files[0].outright and (key == "roi" or len(images) == 1):
        return files * len(images)
    ours, theirs = (
        [file._replace(name=file.name.removesuffix(file.ending)) for file in each]
        for each in (images, files)
    )
    pairs = _paired(ours, theirs, key=key)
    for image, found in zip(images, pairs, strict=True):
        if len(found) != 1:
            count = f"both {found[0]} and {found[1]}" if found else "no file"
            raise SettingError(f"The image {image} has {count} among `{key}`.", key)
    return [found[0] for found in pairs]


def _is_map(file: Found) -> bool:
    """Whether it is a TIFF that states its place on the earth."""
    if not (isinstance(file.given, Path) and "tif" in file.given.suffix.lower()):
        return False
    with reading(file.given, "an image"):
        return bool(open_stored(file.given).placement.get("transform"))


def _label(label: Any) -> Label:
    if isinstance(label, str):
        ImageColor.getrgb(label)
        return label
    if isinstance(label, bool) or not hasattr(label, "__index__"):
        raise ValueError(f'Expected a label or a colour in quotes, as "#ffffff", not {label!r}.')
    return int(label)


def _class_names(written: Any) -> dict[Label, str]:
    if not isinstance(written, Mapping):
        raise ValueError("`class_names` should give a name for each label, as {1: CSF, 2: GM}.")
    names: dict[Label, str] = {}
    for key, name in written.items():
        label = _label(int(key) if isinstance(key, str) and key.lstrip("-").isdecimal() else key)
        if isinstance(label, str):
            label = "#{:02x}{:02x}{:02x}".format(*ImageColor.getrgb(label))
        if not isinstance(name, str | int) or not str(name).strip():
            raise ValueError(f"The name of the class {key} should be text, not {name!r}.")
        if str(name) in names.values():
            raise ValueError(f"Two classes are named {name!r}.")
        names[label] = str(name)
    return names


def _is_rule(roi: Any) -> bool:
    return isinstance(roi, str) and roi in ROI_RULES


def _source_roi(written: Any, info: ValidationInfo) -> Any:
    if written is None or _is_rule(written):
        return written
    return from_folder(Path(written), info) if is_path(written) else as_argument(written)


Labels = OneOrMore[Annotated[Any, BeforeValidator(_label)]]


class Reading(Settings):
    """How an image's file is read. Cases and sources inherit these from their dataset."""

    range: Annotated[Any, AfterValidator(checked_range)] = None
    ignore: Labels = []
    axes: Annotated[str | None, BeforeValidator(checked_axes)] = None
    spacing: Annotated[Any, AfterValidator(checked_spacing)] = None
    variable: str | None = None
    truth_variable: str | None = None

    def keywords(self) -> dict[str, Any]:
        """For `read_case`."""
        return {key: value for key in Reading.model_fields if (value := getattr(self, key))}


class ImageSource(SourceSettings, Reading):
    roi: Annotated[Any, AfterValidator(_source_roi), FILE_NAMES] = None


class ImageCase(CaseSettings, Reading):
    source: Annotated[list[ImageSource], none_or_more] = []  # type: ignore[assignment]


class Images(ImageCase, Dataset):
    shorthand = None
    summary = "Your own images and volumes, with or without masks"

    images: Annotated[Any, FILE_NAMES]
    truth: Annotated[Any, FILE_NAMES] = None
    roi: Annotated[Any, FILE_NAMES] = None  # one of `ROI_RULES`, or files
    channels: Annotated[Any, FILE_NAMES] = []  # the files of each further channel
    class_names: Annotated[dict[Any, str], BeforeValidator(_class_names)] = {}
    suffix: str | None = None  # of the masks' names, to choose among several kinds
    masks_are: Literal["annotators", "classes"] | None = None  # where an image has several
    cases: OneOrMore[ImageCase] | None = None  # type: ignore[assignment]

    _one_by_one: bool = PrivateAttr(False)  # `truth` is one file or array, whatever its name

    @model_validator(mode="wrap")
    @classmethod
    def _note_single(cls, written: Any, validate: Any, info: ValidationInfo) -> Any:
        dataset, truth = validate(written), written.get("truth")
        dataset._one_by_one = not is_path(truth) or is_single(from_folder(Path(truth), info))
        return dataset

    @field_validator("images", "truth")
    @classmethod
    def _find(cls, written: Any, info: ValidationInfo) -> list[Found] | None:
        if written is None and info.field_name == "truth":
            return None
        return find_given(written, info)

    @field_validator("roi")
    @classmethod
    def _find_regions(cls, written: Any, info: ValidationInfo) -> Any:
        if written is None or _is_rule(written):
            return written
        try:
            return find_given(written, info)
        except ValueError as error:
            raise ValueError(f"`roi` should be nonzero, truth or files. {error}") from error

    @field_validator("channels")
    @classmethod
    def _find_channels(cls, written: Any, info: ValidationInfo) -> list[list[Found]]:
        return [] if written is None else [find_given(each, info) for each in listed(written)]

    def _apart(self) -> tuple[list[Found], list[Found]]:
        """Images and masks, which may lie in one folder and so be found by either pattern."""
        regions = self.roi if isinstance(self.roi, list) else []
        others = paths_of(chain(regions, *self.channels))
        # A broad pattern also finds the regions and channels; but a mask may well be the region.
        images = without(self.images, others) or self.images
        masks = without(self.truth or [], others) or self.truth or []
        image_paths, mask_paths = paths_of(images), paths_of(masks)
        are_same = image_paths == mask_paths
        # A MAT file may hold both; and a picture of flat regions, named twice, is its own truth.
        if are_same and (self.truth_variable or all(f.outright for f in masks)):
            return images, masks
        if not (both := image_paths & mask_paths):
            return images, masks
        if mask_paths < image_paths:
            marked = both
        else:
            shared = list(both)
            marked = set(compress(shared, masks_among([stem_of(p) for p in shared], self.suffix)))
        if are_same and not marked:
            raise SettingError(
                "`images` and `truth` find the same files, whose names do not show which are the "
                "masks. Give each a pattern of its own, or set `suffix`.",
                "truth",
            )
        return without(images, marked), without(masks, both - marked)

    def _masks_of(self, images: list[Found], masks: list[Found]) -> list[list[Found]]:
        """Each image's masks by annotator."""
        if len(images) == len(masks) == 1 and self._one_by_one:
            return [masks]
        # A map is the truth of every scene of its ground, and reading checks that they overlay.
        if len(masks) == 1 and masks[0].outright and all(map(_is_map, masks + images)):
            return [masks] * len(images)
        try:
            return _paired(images, masks, self.suffix)
        except SettingError:
            # Each pattern of a list may be one annotator's, and then has a mask of every image.
            entries = [list(files) for _, files in groupby(masks, lambda file: file.entry)]
            are_distinct = len(paths_of(masks)) == len(masks)
            if len(entries) < 2 or not are_distinct or min(map(len, entries)) < len(images):
                raise
        pairs = [_paired(images, files, self.suffix) for files in entries]
        return [list(chain(*of_image)) for of_image in zip(*pairs, strict=True)]

    def available(self, seed: int) -> dict[str, Callable[[Any], Recipe]]:
        images, masks = self._apart()
        check_distinct(images, "images")
        regions = [self.roi] * len(images)
        if isinstance(self.roi, list):
            regions = [file.given for file in _one_for_each(images, self.roi, "roi")]
        channels = [_one_for_each(images, files, "channels") for files in self.channels]
        return {
            image.name: partial(self._recipe, image, of_image, roi, further)
            for image, of_image, roi, *further in zip(
                images, self._masks_of(images, masks), regions, *channels, strict=True
            )
        }

    def _check_used(self, case: ImageCase) -> None:
        about_masks = {
            "suffix": self.suffix,
            "masks_are": self.masks_are,
            "class_names": self.class_names,
            "roi": _is_rule(self.roi) and self.roi == "truth",
            "ignore": case.ignore and not case.source,
            "truth_variable": case.truth_variable and not case.source,
        }
        for key, is_set in about_masks.items():
            if is_set and self.truth is None:
                raise SettingError(f"{key!r} is about masks, and there is no `truth`.", key)

    def _recipe(
        self, image: Found, masks: list[Found], roi: Any, channels: list[Found], case: ImageCase
    ) -> Recipe:
        if self.truth is not None and not masks:
            raise ValueError(f"The image {image} has no mask among `truth`.")
        self._check_used(case)
        if channels and any(source.prototypes is None for source in case.source):
            raise SettingError("A source is a single file, so it cannot have `channels`.", "source")
        return case_recipe(
            image.given,
            [mask.given for mask in masks],
            roi=roi,
            channels=tuple(file.given for file in channels),
            class_names=self.class_names,
            masks_are=self.masks_are,
            **case.keywords(),
        )

    def source_recipe(self, source: ImageSource, seed: int) -> Recipe:
        roi = source.roi
        if "roi" not in source.model_fields_set and self.roi is not None:
            if not _is_rule(self.roi) or (self.roi == "truth" and source.truth is None):
                message = "The cases have a region, so give the source its own `roi`, or null."
                raise SettingError(message, "source")
            roi = self.roi
        names = self.class_names if source.truth is not None else {}
        keywords = self.keywords() | source.keywords()
        return image_source(source, roi=roi, class_names=names, **keywords)
