"""Seeds that follow from names, so that none depends on what else a sweep holds or on its order."""

import hashlib
import json
from typing import Any

SEEDS = 2**31


def derive_seed(*parts: Any) -> int:
    """A seed below `SEEDS` from JSON-like values."""
    digest = hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).digest()
    return int.from_bytes(digest[:4], "big") % SEEDS
