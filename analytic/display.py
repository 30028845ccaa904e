"""Results as tidy tables in a notebook. Everything is escaped, so users' names stay text."""

import html
import itertools
from collections.abc import Iterable, Sequence

MOST_ROWS = 30


def as_html(*parts: str) -> str:
    """The classes keep MathJax from reading a name such as "$x$" as mathematics."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def title(text: str) -> str:
    return f"<p><strong>{html.escape(text)}</strong></p>"


def sentences(said: Iterable[str]) -> str:
    return "".join(f"<p>{html.escape(sentence)}</p>" for sentence in said)


def table(header: Sequence[str], rows: Iterable[Sequence[object]], caption: str = "") -> str:
    """Its first rows. A float gets six digits."""
    shown = list(itertools.islice(rows, MOST_ROWS + 1))
    if shown[MOST_ROWS:]:
        shown[-1] = ["…"] * len(header)
    above = f"<caption>{html.escape(caption)}</caption>" * bool(caption)
    body = "".join(_row("td", row) for row in shown)
    return (
        body and f"<table>{above}<thead>{_row('th', header)}</thead><tbody>{body}</tbody></table>"
    )


def _row(tag: str, cells: Sequence[object]) -> str:
    spelt = ("" if c is None else f"{c:z.6g}" if isinstance(c, float) else str(c) for c in cells)
    return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in spelt)}</tr>"
