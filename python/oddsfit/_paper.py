"""The tables and figures of a paper."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Literal

from oddsfit import _frames, _native, _options
from oddsfit._fit import Fit
from oddsfit._keywords import ReadOptions
from oddsfit._options import Unpack
from oddsfit._report import Plot
from oddsfit._results import Result


class Table(Result):
    """A table of odds ratios. It prints as text, and shows in a notebook as it would in a paper."""

    __module__ = "oddsfit"

    def __init__(self, native: _native.PaperTable) -> None:
        super().__init__(*native.fields())
        self._native = native

    def _written(self, form: Literal["latex", "html", "markdown", "csv"]) -> str:
        return self._native.to_bytes(_options.as_json(form)).decode()

    def save(self, path: str | PathLike[str]) -> None:
        """Write it as .docx, .tex, .html, .md, .csv or .txt, or its forest plot as .svg."""
        self._native.save(path)

    def to_latex(self) -> str:
        """Return a whole LaTeX document."""
        return self._written("latex")

    def to_html(self) -> str:
        """Return a whole web page."""
        return self._written("html")

    def to_markdown(self) -> str:
        """Return it as Markdown."""
        return self._written("markdown")

    def to_csv(self) -> str:
        """Return it as CSV, with each number in a cell of its own."""
        return self._written("csv")

    @property
    def plot(self) -> Plot:
        """Its forest plot."""
        return Plot(*self._native.plot())

    def _repr_html_(self) -> str:
        return self._native.html()


def table(
    fits: Fit | Sequence[Fit] | Mapping[str, Fit],
    data: object = None,
    *,
    crude: bool | None = None,
    digits: int | None = None,
    names: Sequence[str] | None = None,
    labels: Mapping[str, str] | None = None,
    title: str | None = None,
    **reading: Unpack[ReadOptions],
) -> Table:
    """Make a paper's table, with a row for each level and a p-value for each variable.

    Parameters
    ----------
    fits : Fit, or a list or a dict of them
        The models, which stand side by side. A dict's keys are their headings.
    data : path or table
        The fitted rows, for counts, crude odds ratios and the odds ratios along any curve.
    crude : bool
        Whether each variable is also fitted alone. The default is so for one model with its data.
    digits : int
        The decimals of every ratio and its bounds. The default is 2.
    names : list of str
        A heading for each model.
    labels : dict
        What columns are called, in place of their names or their variable labels.
    title : str
        The title.
    """
    if isinstance(fits, Mapping):
        names, fits = names or [*fits], [*fits.values()]
    models = [*fits] if isinstance(fits, list | tuple) else [fits]
    natives = [own._native for own in models if isinstance(own, Fit)]
    if len(natives) < len(models):
        raise TypeError("the models come first, as in oddsfit.table(fit, data)")
    spec = {"crude": crude, "digits": digits, "names": names, "labels": labels, "title": title}
    rows = None if data is None else _frames.table(data, reading)
    return Table(_native.PaperTable(natives, rows, _options.as_json(spec)))
