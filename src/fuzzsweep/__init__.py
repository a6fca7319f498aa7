"""Fast, resumable comparisons of fuzzy clustering and segmentation methods.

Each name is imported on first use, so that the command line starts at once.
"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fuzzsweep.algorithms.scoring.metrics import score
    from fuzzsweep.pipeline.results.results import Results, load
    from fuzzsweep.pipeline.run import plan, run
    from fuzzsweep.pipeline.segment import segment
    from fuzzsweep.pipeline.stats.ranking import topsis
    from fuzzsweep.pipeline.upkeep.clean import clean
    from fuzzsweep.pipeline.upkeep.merge import merge

# On Windows, git checks out the links to the four folders as plain files.
if Path(__file__).with_name("datasets").is_file():
    __path__.append(str(Path(__file__).parents[2]))

__all__ = ["Results", "clean", "load", "merge", "plan", "run", "score", "segment", "topsis"]
_MODULES = {
    "Results": "pipeline.results.results",
    "clean": "pipeline.upkeep.clean",
    "load": "pipeline.results.results",
    "merge": "pipeline.upkeep.merge",
    "plan": "pipeline.run",
    "run": "pipeline.run",
    "score": "algorithms.scoring.metrics",
    "segment": "pipeline.segment",
    "topsis": "pipeline.stats.ranking",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name == "algorithms":
        return import_module(f"{__name__}.algorithms")
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
