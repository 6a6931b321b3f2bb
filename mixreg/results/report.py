"""A report: one HTML file that needs no network, for the screen and for print."""

import base64
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jinja2

from mixreg import __version__
from mixreg.core.files import PathLike, replacing
from mixreg.results.figures import Draw, panel
from mixreg.results.summary import Block


@dataclass(frozen=True)
class Section:
    """A titled part of a report: blocks of text, and then plots by their captions."""

    title: str
    blocks: Sequence[Block] = ()
    plots: Mapping[str, Draw] = field(default_factory=dict)


def write(path: PathLike, title: str, sections: Callable[[], Sequence[Section]]) -> Path:
    """Write the page. A path that cannot be written is refused before the sections are made."""
    with replacing(path) as temporary:
        temporary.touch()
        page = render(title, sections(), f"Made with mixreg {__version__}.")
        temporary.write_text(page, "utf-8")
    return Path(path)


def render(title: str, sections: Sequence[Section], footer: str) -> str:
    """Return the page."""
    pages = jinja2.Environment(loader=jinja2.PackageLoader("mixreg.results", ""), autoescape=True)
    template = pages.get_template("report.html")
    return template.render(title=title, sections=sections, footer=footer, image=_image)


def _image(draw: Draw) -> str:
    png = io.BytesIO()
    panel([draw], managed=False).savefig(png, format="png", dpi=150)
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
