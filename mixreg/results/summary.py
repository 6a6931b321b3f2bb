"""A summary as a list of blocks, each of which prints itself as text, HTML and LaTeX.

Blocks hold plain text. Every printer escapes it, so users' names can never become markup.
"""

import textwrap
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from typing import Protocol

WIDTH, PAGE_ROWS = 88, 40

_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"$\sim$",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "\n": " ",
    "κ": r"$\kappa$",
    "ρ": r"$\rho$",
    "λ": r"$\lambda$",
    "σ": r"$\sigma$",
    "θ": r"$\theta$",
    "μ": r"$\mu$",
    "χ": r"$\chi$",
    "−": "$-$",
    "×": r"$\times$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
}


def latex(text: str) -> str:
    """Escape text for LaTeX."""
    return text.translate(str.maketrans(_LATEX))


class Block(Protocol):
    """A part of a summary."""

    def text(self) -> str:
        """Return plain text."""

    def html(self) -> str:
        """Return an HTML fragment."""

    def latex(self) -> str:
        """Return a LaTeX fragment."""


@dataclass(frozen=True)
class Heading:
    """A title."""

    words: str

    def text(self) -> str:
        return self.words

    def html(self) -> str:
        return f"<h3>{escape(self.words)}</h3>"

    def latex(self) -> str:
        return rf"\noindent\textbf{{{latex(self.words)}}}\par"


@dataclass(frozen=True)
class Paragraph:
    """Running text. In plain text it is wrapped."""

    words: str

    def text(self) -> str:
        return textwrap.fill(self.words, WIDTH, subsequent_indent="  ", break_on_hyphens=False)

    def html(self) -> str:
        return f"<p>{escape(self.words)}</p>"

    def latex(self) -> str:
        return rf"\noindent {latex(self.words)}\par"


@dataclass(frozen=True)
class Facts:
    """Short phrases side by side."""

    phrases: Sequence[str]

    def text(self) -> str:
        lines = [""]
        for phrase in self.phrases:
            if lines[-1] and len(lines[-1]) + len(phrase) > WIDTH:
                lines.append("")
            lines[-1] += phrase + "    "
        return "\n".join(line.rstrip() for line in lines)

    def html(self) -> str:
        return f"<p>{' &emsp; '.join(map(escape, self.phrases))}</p>"

    def latex(self) -> str:
        return r"\noindent " + r"\quad ".join(map(latex, self.phrases)) + r"\par"


@dataclass(frozen=True)
class Table:
    """Rows of text under a header.

    The first `labels` columns align left, and so do those that are `attached` to the one before.
    The others align right. A rule stands above each row in `breaks`.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1
    attached: Collection[int] = ()
    breaks: Collection[int] = ()

    def _is_left(self, column: int) -> bool:
        return column < self.labels or column in self.attached

    def text(self) -> str:
        grid = [self.header, *self.rows]
        widths = [max(map(len, cells)) for cells in zip(*grid, strict=True)]
        lines = [
            "".join(
                (" " if at in self.attached else "  " if at else "")
                + (cell.ljust(width) if self._is_left(at) else cell.rjust(width))
                for at, (cell, width) in enumerate(zip(row, widths, strict=True))
            ).rstrip()
            for row in grid
        ]
        rows = ("\n" * (at in self.breaks) + line for at, line in enumerate(lines[1:]))
        return "\n".join(["", lines[0], *rows, ""])

    def html(self) -> str:
        def line(row: Sequence[str], tag: str, is_break: bool = False) -> str:
            cells = (
                f'<{tag} style="text-align:{"left" if self._is_left(at) else "right"}'
                f'{";padding-left:0" * (at in self.attached)}">{escape(cell)}</{tag}>'
                for at, cell in enumerate(row)
            )
            rule = ' style="border-top:1px solid #bbb"' * is_break
            return f"<tr{rule}>{''.join(cells)}</tr>"

        body = "\n".join(line(row, "td", at in self.breaks) for at, row in enumerate(self.rows))
        return f"<table><thead>{line(self.header, 'th')}</thead><tbody>\n{body}\n</tbody></table>"

    def latex(self) -> str:
        header, *rows = (
            " & ".join(map(_latex_cell, row)) + r" \\" for row in [self.header, *self.rows]
        )
        alignment = "".join(
            r"@{\,}" * (at in self.attached) + "rl"[self._is_left(at)]
            for at in range(len(self.header))
        )
        top = [rf"\begin{{center}}\begin{{tabular}}{{{alignment}}}", r"\hline", header, r"\hline"]
        lines = []
        # A tabular cannot run over a page, so a long table becomes several.
        for page in self._pages():
            body = (r"\hline " * (at in self.breaks and at > page.start) + rows[at] for at in page)
            lines += [*top, *body, r"\hline", r"\end{tabular}\end{center}"]
        return "\n".join(lines)

    def _pages(self) -> Iterator[range]:
        first = 0
        while len(self.rows) - first > PAGE_ROWS:
            ends = range(first + PAGE_ROWS // 2, first + PAGE_ROWS + 1)
            yield range(first, first := max(set(ends) & set(self.breaks), default=ends[-1]))
        yield range(first, len(self.rows))


def _latex_cell(cell: str) -> str:
    # A hyphen is no minus sign.
    return f"$-${latex(cell[1:])}" if cell[:1] == "-" and cell[1:2].isdecimal() else latex(cell)


@dataclass(frozen=True, repr=False)
class Summary:
    """What a result has to say. It prints as text, and shows as HTML in Jupyter."""

    blocks: Sequence[Block]

    def as_text(self) -> str:
        """Return the summary as plain text."""
        return (
            "\n".join(block.text() for block in self.blocks).replace("\n\n\n", "\n\n").strip("\n")
        )

    def as_html(self) -> str:
        """Return the summary as an HTML fragment."""
        # The classes keep a notebook's MathJax away from dollar signs in users' names.
        body = "\n".join(block.html() for block in self.blocks)
        return f'<div class="mixreg tex2jax_ignore mathjax_ignore">\n{body}\n</div>'

    def as_latex(self) -> str:
        """Return the summary as a LaTeX fragment, which needs no package."""
        return "\n".join(block.latex() for block in self.blocks) + "\n"

    __str__ = __repr__ = as_text
    _repr_html_ = as_html


def note_blocks(notes: Sequence[str]) -> list[Block]:
    """Return a paragraph for each note."""
    return [Paragraph(f"Note: {note}") for note in notes]
