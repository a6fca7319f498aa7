"""The base of every section of a sweep file, and errors that know which section they are about."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar

import numpy as np
import platformdirs
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from fuzzsweep.algorithms.parameters import unknown

Item = TypeVar("Item")


class SettingError(ValueError):
    """`where` is the path of keys and list positions from the top of the file."""

    def __init__(self, message: str, *where: str | int) -> None:
        super().__init__(message)
        self.where = where


def _first_problem(error: ValidationError) -> SettingError:
    problem = error.errors()[0]
    where, cause = problem["loc"], problem.get("ctx", {}).get("error")
    if isinstance(cause, ValueError):
        return SettingError(str(cause), *where, *getattr(cause, "where", ()))
    key = next((part for part in reversed(where) if isinstance(part, str)), "this entry")
    if problem["type"] == "missing":
        return SettingError(f"The key {key!r} is missing.", *where)
    if problem["type"] == "too_short":
        return SettingError(f"{key!r} is empty.", *where)
    wanted = problem["msg"].partition(" or instance of")[0].removeprefix("Input ")
    return SettingError(f"{key!r} {wanted}, not {problem['input']!r:.80}.", *where)


@contextmanager
def at(*where: str | int, about: str = "") -> Iterator[None]:
    """Turn errors in the block into a `SettingError` that points to this part of the sweep."""
    try:
        yield
    except (ValueError, OSError) as error:
        inner = _first_problem(error) if isinstance(error, ValidationError) else error
        message = f"{about}: {inner}" if about else str(inner)
        raise SettingError(message, *where, *getattr(inner, "where", ())) from error


@contextmanager
def reading(given: object, what: str) -> Iterator[None]:
    """Name the file in whatever a decoder raises: on damaged input that can be any exception."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        cause = error.strerror if isinstance(error, OSError) and error.strerror else error
        name = given if isinstance(given, Path | str) else "the array"
        raise ValueError(f"Cannot read {name} as {what}: {str(cause).rstrip('.')}.") from error


class Settings(BaseModel):
    """Refuses unknown keys. Validate with `context={"folder": ...}` for relative paths."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, defer_build=True)
    shorthand: ClassVar[str | None] = None  # the key that a bare value stands for
    # Not where null may be a value, as in a case that opts out of its dataset's `source`.
    null_is_default: ClassVar[bool] = False

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, written: Any) -> Any:
        if not isinstance(written, dict):
            return {cls.shorthand: written} if cls.shorthand else written
        for key in written:
            if key not in cls.model_fields:
                raise SettingError(unknown("key", key, cls.model_fields), key)
        return {
            key: value
            for key, value in written.items()
            if value is not None or not cls.null_is_default or cls.model_fields[key].is_required()
        }


@dataclass(frozen=True)
class Names:
    """In the annotation of a setting of any type: which values in a YAML file are names.

    Those stay as they were written. A setting of the type `str` needs no such mark.
    """

    is_name: Callable[[str, Any], bool] = lambda text, value: False  # given what YAML reads
    in_lists: bool = True
    key: str | None = None  # in a mapping, the key whose value is a name
    model: Callable[[dict[Any, Any]], type[Settings] | None] | None = None  # of a mapping


def _is_file_name(text: str, value: Any) -> bool:
    return value is not None and value is not False  # those mean that there is no file


FILE_NAMES = Names(_is_file_name)
COLUMN_NAMES = Names(lambda text, value: value is not None and not _is_position(text, value))


def _is_position(text: str, value: Any) -> bool:
    return type(value) is int and text == str(value)


def from_folder(path: Path, info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", ""), path.expanduser()).absolute()


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def is_array(value: Any) -> bool:
    """Whether NumPy can convert it without being told how, as a DataFrame or a Pillow image."""
    return hasattr(value, "__array__") or hasattr(value, "__array_interface__")


def _file_or_array(value: Any, info: ValidationInfo) -> Any:
    if is_path(value):
        return from_folder(Path(value), info)
    if isinstance(value, list | tuple) or is_array(value):
        return value
    raise ValueError(f"Expected the path of a file or an array, not {value!r:.80}.")


def listed(value: Any) -> Any:
    """As a list. An array of two or more dimensions is a single item, such as an image."""
    if isinstance(value, np.ndarray) and value.ndim == 1:
        return value.tolist()
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _not_boolean(value: Any) -> Any:
    return str(value) if isinstance(value, bool) else value


Location = Annotated[Path, AfterValidator(from_folder)]
# A Path, or what NumPy can convert.
FileOrArray = Annotated[Any, AfterValidator(_file_or_array), Names(_is_file_name, in_lists=False)]
Whole = Annotated[int, BeforeValidator(_not_boolean), Field(ge=1)]
OneOrMore = Annotated[list[Item], BeforeValidator(listed), Field(min_length=1)]
NoiseEntries = OneOrMore[Annotated[Any, Names(key="label")]]


def data_folder() -> Path:
    """Where public datasets are kept."""
    chosen = os.environ.get("FUZZSWEEP_DATA")
    return (
        Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("fuzzsweep") / "data"
    )
