"""How large a table may be."""

MAX_BYTES = 1 << 30
MAX_CELLS = 100_000_000


def check_cells(count: int) -> None:
    if count > MAX_CELLS:
        raise ValueError(f"its {count:,} cells are past the limit of {MAX_CELLS:,}")


def check_bytes(count: int) -> None:
    if count > MAX_BYTES:
        raise ValueError(f"its {count:,} bytes are past the limit of {MAX_BYTES:,}")
