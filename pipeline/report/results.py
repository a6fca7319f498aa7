"""`fuzzsweep.Results`: the tables of the layer below, with figures and a view for notebooks."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from fuzzsweep.pipeline.report.document import Plot, blocks_of
from fuzzsweep.pipeline.report.write import write_report
from fuzzsweep.pipeline.results import results

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from fuzzsweep.pipeline.report.contents import Contents


class Results(results.Results):
    """A run as it stood when it was opened. Opening one executes none of its code."""

    def _contents(self) -> "Contents":
        from fuzzsweep.pipeline.report.contents import Contents  # slow to import

        return Contents(self)

    def figures(self) -> dict[str, "Figure"]:
        """The report's figures, by the names of their files. They are yours to change and save."""
        from fuzzsweep.pipeline.report.canvas import styled

        with styled():
            return {plot.name: plot.draw() for plot in blocks_of(Plot, self._contents().sections())}

    def report(self) -> Path:
        """Write the report anew, and return the path of its page."""
        return write_report(self, force=True)

    def _repr_html_(self) -> str:
        from fuzzsweep.pipeline.report.page import notebook_view

        return notebook_view(self._contents())


def load(folder: str | PathLike[str]) -> Results:
    """Open a run, finished or not."""
    return Results(folder)
