"""Reports and their plots, which show in a notebook."""

import html
from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike

from oddsfit import _native
from oddsfit._results import Result


@dataclass(frozen=True)
class Plot:
    """One figure: how to read it, and a whole SVG document."""

    __module__ = "oddsfit"

    caption: str
    svg: str = field(repr=False)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the SVG. An existing file is replaced whole, or not at all."""
        _native.save_plot(self.svg, path)

    def _repr_svg_(self) -> str:
        return self.svg


class Margins(Result):
    """Adjusted risks and their comparisons, with a `plot` of those and an `odds_plot`, or None."""

    __module__ = "oddsfit"

    def __init__(self, fields: tuple[str, str], plots: Sequence[tuple[str, str] | None]) -> None:
        super().__init__(*fields)
        self.plot, self.odds_plot = (Plot(*own) if own else None for own in plots)


class Report:
    """One self-contained HTML page, as `html`, and its `plots` by name."""

    __module__ = "oddsfit"

    def __init__(self, native: _native.Report) -> None:
        self._native = native
        self.html = native.html()
        self.plots = {name: Plot(caption, svg) for name, caption, svg in native.plots()}

    def save(self, path: str | PathLike[str]) -> None:
        """Write the page. An existing file is replaced whole, or not at all."""
        self._native.save(path)

    def save_plots(self, folder: str | PathLike[str]) -> None:
        """Write each plot as NAME.svg in `folder`."""
        self._native.save_plots(folder)

    def __repr__(self) -> str:
        return f"<oddsfit report with the plots {', '.join(self.plots)}>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles away from the notebook's.
        style = "width:100%;height:80vh;border:0"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'
