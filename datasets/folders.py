"""The user's own images, with masks paired to them by name."""

import glob
import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any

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
from fuzzsweep.datasets.files.pictures import SUFFIXES, Given
from fuzzsweep.datasets.images import checked_range, image_argument, image_source, read_case
from fuzzsweep.datasets.masks import Label
from fuzzsweep.datasets.settings import OneOrMore, SettingError, from_folder, is_array, listed

_MASK = r"(?:masks?|gt|(?:ground[ _-]?)?truth|labels?|seg(?:mentation)?|annotation|manual)"
_AFFIX = rf"(?<=.)[ _.-]?{_MASK}[ _-]?(?P<annotator>\d*)$|^{_MASK}[ _.-]?"
_IMAGE_AFFIX = r"[ _.-]?(?:image|img)$|^(?:image|img)[ _.-]?"

Named = list[tuple[str, Given]]


def _matches(pattern: Path, info: ValidationInfo) -> Iterator[tuple[str, Path]]:
    """Images in a file, a folder or a glob. A name is made of the parts that have wildcards."""
    if (path := from_folder(pattern, info)).is_file():
        yield path.stem, path
        return
    parts = ("*",) if path.is_dir() else pattern.expanduser().parts
    wild = [bool(re.search(r"[*?[]", part)) for part in parts]
    if not any(wild):
        raise ValueError(f"There is no file or folder {path}.")
    # Folders above the first wildcard are taken literally, brackets and all.
    first = wild.index(True)
    root = path if path.is_dir() else from_folder(Path(*parts[:first]), info)
    any_case = re.sub(
        r"(?<=\.)[a-zA-Z]+$",
        lambda suffix: "".join(f"[{c.lower()}{c.upper()}]" for c in suffix[0]),
        "/".join(parts[first:]),
    )
    # Unlike Path.glob, this leaves out hidden files, such as macOS's ._photo.png.
    found = map(Path, sorted(glob.glob(any_case, root_dir=root, recursive=True)))  # noqa: PTH207
    files = [each for each in found if each.suffix.lower() in SUFFIXES and (root / each).is_file()]
    if not files:
        raise ValueError(f"Found no image ({', '.join(sorted(SUFFIXES))}) at {path}.")
    for file in files:
        words = file.with_suffix("").parts
        if "**" not in parts:
            words = tuple(word for word, kept in zip(words, wild[first:], strict=True) if kept)
        yield "-".join(words), root / file


def _named(written: Any, info: ValidationInfo) -> Named:
    found: Named = []
    argument = image_argument if info.field_name == "images" else as_argument
    if isinstance(written, Mapping):
        for name, each in written.items():
            is_path = isinstance(each, str | os.PathLike)
            found.append((str(name), from_folder(Path(each), info) if is_path else argument(each)))
    else:
        for position, each in enumerate(listed(written), start=1):
            if isinstance(each, str | os.PathLike):
                found += _matches(Path(each), info)
            elif is_array(each):
                found.append((f"image-{position}", argument(each)))
            else:
                raise ValueError(
                    f"Expected a file, a folder, a glob or an array, not {each!r:.80}."
                )
    return [(unicodedata.normalize("NFC", name), each) for name, each in found]


def _shown(name: str, given: Given) -> str:
    return str(given) if isinstance(given, Path) else repr(name)


def _label(label: Any) -> Label:
    if isinstance(label, str):
        ImageColor.getrgb(label)
        return label
    if isinstance(label, bool) or not hasattr(label, "__index__"):
        raise ValueError(f'Expected a label or a colour in quotes, as "#ffffff", not {label!r}.')
    return int(label)


RangeSetting = Annotated[Any, AfterValidator(checked_range)]
Labels = OneOrMore[Annotated[Any, BeforeValidator(_label)]]


class ImageSource(SourceSettings):
    range: RangeSetting = None  # by default the dataset's
    ignore: Labels = []


class ImageCase(CaseSettings):
    range: RangeSetting = None
    ignore: Labels = []
    source: Annotated[list[ImageSource], none_or_more] = []  # type: ignore[assignment]


class Images(ImageCase, Dataset):
    shorthand = None
    summary = "Your own images, with or without masks"

    images: Any
    truth: Any = None
    suffix: str | None = None  # of the masks' names, if it is none of the usual ones
    cases: OneOrMore[ImageCase] | None = None  # type: ignore[assignment]

    _one_by_one: bool = PrivateAttr(False)  # `truth` is one file or array, whatever its name

    @model_validator(mode="wrap")
    @classmethod
    def _note_single(cls, written: Any, validate: Any, info: ValidationInfo) -> Any:
        dataset, truth = validate(written), written.get("truth")
        is_path = isinstance(truth, str | os.PathLike)
        dataset._one_by_one = not is_path or from_folder(Path(truth), info).is_file()
        return dataset

    @field_validator("images", "truth")
    @classmethod
    def _find(cls, written: Any, info: ValidationInfo) -> Named | None:
        return None if written is None and info.field_name == "truth" else _named(written, info)

    def _affix(self, name: str) -> re.Match[str] | None:
        own = rf"{re.escape(self.suffix or '')}(?P<annotator>\d*)$"
        return re.search(own if self.suffix else _AFFIX, name, re.IGNORECASE)

    def _apart(self) -> tuple[Named, Named]:
        """Images and masks, which may lie in one folder and so be found by either pattern."""
        images, masks = self.images, self.truth or []
        files = [{each for _, each in named if isinstance(each, Path)} for named in (images, masks)]
        if not (both := files[0] & files[1]):
            return images, masks
        marked = both if files[1] < files[0] else {f for f in both if self._affix(f.stem)}
        return (
            [(name, file) for name, file in images if file not in marked],
            [(name, file) for name, file in masks if file not in both or file in marked],
        )

    def _pairs(self, images: Named, masks: Named) -> dict[str, dict[int, Given]]:
        """Each image's masks by annotator."""
        if len(images) == len(masks) == 1 and self._one_by_one:
            return {images[0][0]: {0: masks[0][1]}}
        known = {name.casefold(): name for name, _ in images} | {name: name for name, _ in images}
        bare = {re.sub(_IMAGE_AFFIX, "", name.casefold()): name for name, _ in images}
        pairs: dict[str, dict[int, Given]] = {name: {} for name, _ in images}
        for name, mask in masks:
            owner, annotator = known.get(name) or known.get(name.casefold()), 0
            if owner is None and (affix := self._affix(name)):
                rest = name[: affix.start()] + name[affix.end() :]
                owner = known.get(rest) or known.get(rest.casefold()) or bare.get(rest.casefold())
                annotator = int(affix["annotator"] or 0)
            if owner is None:
                raise SettingError(
                    f"The mask {_shown(name, mask)} has no image. Name a mask as its image, "
                    "perhaps followed by _mask or by a `suffix` that you set.",
                    "truth",
                )
            if annotator in pairs[owner]:
                both = f"{_shown(owner, pairs[owner][annotator])} and {_shown(name, mask)}"
                raise SettingError(f"Both {both} are masks of {owner!r}.", "truth")
            pairs[owner][annotator] = mask
        return pairs

    def available(self, seed: int) -> dict[str, Callable[[Any], Recipe]]:
        images, masks = self._apart()
        by_name: dict[str, Given] = {}
        for name, image in images:
            if name in by_name:
                both = f"{_shown(name, by_name[name])} and {_shown(name, image)}"
                raise SettingError(f"Both {both} would be the case {name!r}.", "images")
            by_name[name] = image
        pairs = self._pairs(images, masks)
        return {name: partial(self._recipe, image, pairs[name]) for name, image in images}

    def _recipe(self, image: Given, masks: dict[int, Given], case: ImageCase) -> Recipe:
        if self.truth is not None and not masks:
            raise ValueError(f"The image {_shown(case.name, image)} has no mask among `truth`.")
        in_order = tuple(masks[annotator] for annotator in sorted(masks))
        return partial(read_case, image, in_order, case.range, tuple(case.ignore))

    def source_recipe(self, source: ImageSource, seed: int) -> Recipe:
        return image_source(source, source.range or self.range, source.ignore or self.ignore)
