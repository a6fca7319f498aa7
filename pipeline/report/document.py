"""What a report is made of, whichever format it ends in."""

import base64
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, TypeVar

from fuzzsweep.pipeline.report.table import Table

if TYPE_CHECKING:
    from fuzzsweep.pipeline.report.canvas import Sheet

T = TypeVar("T")


@dataclass(frozen=True)
class Plot:
    name: str  # of its files
    title: str
    legend: str
    draw: Callable[[], "Sheet"]
    caution: str = ""


class Picture(NamedTuple):
    """One tile of a gallery. Its images are data URLs, and empty where there is none."""

    title: str
    image: str
    errors: str
    score: str


class Exhibit(NamedTuple):
    """The pictures of one case at one noise level."""

    scene: int
    title: str
    reason: str  # why it was chosen, if it was
    pictures: Sequence[Picture]
    aspect: float  # height by width


@dataclass(frozen=True)
class Gallery(Plot):
    """The page shows the exhibits in place of the figure, so that each picture can be enlarged."""

    exhibits: Sequence[Exhibit] = ()


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence["Block"]  # a section among them starts folded


Block: TypeAlias = str | Table | Plot | Section


def blocks_of(kind: type[T], blocks: Iterable[Block]) -> Iterator[T]:
    """At any depth."""
    for block in blocks:
        if isinstance(block, Section):
            yield from blocks_of(kind, block.blocks)
        elif isinstance(block, kind):
            yield block


def data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
