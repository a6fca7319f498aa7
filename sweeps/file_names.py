"""Users' names as file names that every system takes."""

import re
import unicodedata
from collections.abc import Callable
from pathlib import Path

from fuzzsweep.sweeps.units import SceneName

# A first dot hides a file. Windows drops a last dot or space, and has no file named like a device.
_DEVICE = r"(?i:con|prn|aux|nul|com\d|lpt\d) *(?:\.|$)"
UNSAFE = re.compile(rf'[\\/:*?"<>|\x00-\x1f]|^\.|[. ]$|^(?={_DEVICE}).|^$')


def portable(name: str) -> str:
    """Percent-encode what a file system refuses, or what would lead out of the folder."""
    return UNSAFE.sub(lambda found: f"%{ord(found[0] or chr(0)):02X}", name)


def scene_path(pattern: str, scene: SceneName, spelt: Callable[[str], str] = portable) -> str:
    """The pattern with the fields {dataset}, {case}, {noise}, {level} and {draw} filled in."""
    fields = scene._asdict() | {"level": f"{scene.level:g}", "draw": str(scene.draw)}
    return re.sub(f"{{({'|'.join(fields)})}}", lambda found: spelt(fields[found[1]]), pattern)


def folded(path: str | Path) -> str:
    """A key that is equal for paths which are one file on macOS or Windows."""
    return unicodedata.normalize("NFD", str(path)).casefold()
