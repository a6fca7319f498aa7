"""What the commands share: options, and printing JSON and columns."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object instead.")]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder.")]


def print_json(content: dict[str, Any]) -> None:
    print(json.dumps(content, allow_nan=False))


def print_columns(rows: Iterable[Sequence[object]]) -> None:
    texts = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    for row in texts:
        print("  " + "  ".join(map(str.ljust, row, widths)).rstrip())


def check_folders_above(file: Path) -> None:
    """Refuse to write below a file: the system's error for that would suggest a full disk."""
    for above in file.parents:
        if above.is_file():
            raise ValueError(f"{above} is a file, not a folder.")
