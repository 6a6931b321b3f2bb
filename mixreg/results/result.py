"""What every result can do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from mixreg.core.arguments import one_of
from mixreg.core.errors import MixregError
from mixreg.core.files import PathLike
from mixreg.core.state import State, require
from mixreg.results import archive
from mixreg.results.summary import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from mixreg.results.figures import Draw
    from mixreg.results.report import Section


class Result(ABC):
    """The base of every verb's result, which wraps a plain fitted model.

    matplotlib is slow to import, so subclasses import their plots inside the methods below.
    """

    saved_as: ClassVar[str]

    @abstractmethod
    def to_state(self) -> dict[str, Any]:
        """Return what a file keeps: numbers, text, arrays and frames, in the user's terms."""

    @classmethod
    @abstractmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a result, and check all of it."""

    @abstractmethod
    def summary(self) -> Summary:
        """Return the summary: text when printed, HTML in Jupyter, and LaTeX by `as_latex`."""

    @abstractmethod
    def _headline(self) -> str:
        """Return a short description, for the repr and the report's title."""

    @abstractmethod
    def _plots(self) -> dict[str, "Draw"]:
        """Return the plots by their kinds."""

    @abstractmethod
    def _default_plots(self) -> Sequence[str]:
        """Return the kinds that make the default panel."""

    @abstractmethod
    def _sections(self) -> Sequence["Section"]:
        """Return the parts of the report."""

    def __repr__(self) -> str:
        return f"<{self._headline()}>"

    def plot(
        self, kind: str | Sequence[str] | None = None, *, ax: "Axes | None" = None, **options: Any
    ) -> "Axes | Figure":
        """Draw one plot by name, or a panel of several.

        Parameters
        ----------
        kind : str or list of str, optional
            By default, a panel of the most useful. The result's class lists the kinds.
        ax : matplotlib.axes.Axes, optional
            Where to draw one plot. Given `ax` alone, the panel's first plot is drawn.
        **options
            Passed to each plot.

        Returns
        -------
        Axes or Figure
            The Axes of one plot, or the Figure of a panel. Nothing is shown.
        """
        from mixreg.results import figures

        plots = self._plots()
        if kind is None:
            kind = self._default_plots() if ax is None else self._default_plots()[0]
        kinds = list(kind) if isinstance(kind, list | tuple) else [kind]
        draws = [plots[one_of("kind", name, plots)] for name in kinds]
        if not draws or (ax is not None and len(draws) > 1):
            raise MixregError("Name one kind of plot to draw on ax, or several without ax.")
        if ax is not None:
            return figures.draw_on(ax, draws[0], **options)
        figure = figures.panel(draws, **options)
        return figure.axes[0] if isinstance(kind, str) else figure

    def report(self, path: PathLike) -> Path:
        """Write the summary, plots and notes to one HTML file that needs no network.

        Parameters
        ----------
        path : str or path

        Returns
        -------
        pathlib.Path
        """
        from mixreg.results import report

        return report.write(path, self._headline(), self._sections)

    def save(self, path: PathLike) -> Path:
        """Write the result to one file, which `mixreg.load` opens in this and later releases.

        The file holds the data that the result was fitted to, as far as the result keeps them.

        Parameters
        ----------
        path : str or path

        Returns
        -------
        pathlib.Path
        """
        archive.write(path, self.saved_as, self.to_state())
        return Path(path)


class TablesResult(Result):
    """A result that is a dataclass of public tables and figures, which are its state."""

    def to_state(self) -> dict[str, Any]:
        """Return what a file keeps."""
        return dict(vars(self))

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a result. Its summary and its `table` read every table, and so check them."""
        result = cls(**state.entries)
        require(result.summary().blocks and len(result.table))  # type: ignore[attr-defined]
        return result
