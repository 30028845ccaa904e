"""Write measured tables into the docs, between their markers."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"


def condensed(rows: Iterable[list[str]]) -> list[list[str]]:
    """The commonest figures get one row, after those that differ from them."""
    rows = list(rows)
    [(usual, count)] = Counter(tuple(row[1:]) for row in rows).most_common(1)
    if count < 3:
        return rows
    others = [row for row in rows if tuple(row[1:]) != usual]
    return [*others, [f"each of the {'other ' * bool(others)}{count}", *usual]]


def publish(page: str, name: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print the table, and put it in place of the one marked `name` on the page."""
    lines = [header, ["---"] * len(header), *rows]
    table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    print(table, end="\n\n", flush=True)
    path = DOCS / page
    marked = re.compile(rf"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    text, count = marked.subn(lambda old: f"{old[1]}{table}\n{old[2]}", path.read_text("utf-8"))
    if count != 1:
        raise LookupError(f"{path} must mark the table {name!r} exactly once.")
    path.write_text(text, "utf-8")
