"""Run the lessons, and write their pages and students' notebooks under out/lessons.

A cell with a figure has `alt="…"`. One that is tagged "solution" or "spoiler" is folded on the
page, and a solution is left out of the notebook. Each exercise calls its result `answer`.
"""

import itertools
import os
import re
import sys
import time
from pathlib import Path

import jinja2
import jupytext
import nbformat
from latex2mathml.converter import convert
from markupsafe import Markup
from nbclient import NotebookClient
from nbconvert.filters import markdown2html
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer
from traitlets.config import Config

HERE = Path(__file__).parent
OUT = HERE.parent / "out" / "lessons"
NO_PORTS = Config({"KernelManager": {"transport": "ipc"}})
FOLDS = {"solution": "Solution", "spoiler": "Show the answer"}


def as_prose(source: str) -> Markup:
    """Equations become MathML, which a browser sets with no script and no outside request."""
    parts = re.split(r"\$\$(.+?)\$\$", source, flags=re.DOTALL)
    parts[::2] = map(markdown2html, parts[::2])
    parts[1::2] = (one.replace(r"\sim", r"\thicksim") for one in parts[1::2])  # or it gives a tilde
    parts[1::2] = (
        f'<div class="wide">{convert(one, display="block")}</div>' for one in parts[1::2]
    )
    return Markup("".join(parts))


def as_code(source: str) -> Markup:
    return Markup(highlight(source, PythonLexer(), HtmlFormatter()))


def fold_of(cell: nbformat.NotebookNode) -> str | None:
    return next((FOLDS[tag] for tag in cell.metadata.get("tags", ()) if tag in FOLDS), None)


def write_page(name: str, **values: object) -> None:
    pages = jinja2.Environment(loader=jinja2.FileSystemLoader(HERE), autoescape=True)
    pages.filters |= {"prose": as_prose, "code": as_code}
    colours = HtmlFormatter(style="xcode").get_style_defs(".highlight")
    page = pages.get_template("page.html").render(colours=Markup(colours), **values)
    (OUT / f"{name}.html").write_text(page, "utf-8")


def for_students(notebook: nbformat.NotebookNode) -> nbformat.NotebookNode:
    cells = [cell for cell in notebook.cells if "solution" not in cell.metadata.get("tags", ())]
    cells += map(nbformat.v4.new_code_cell, ["# Set `answer` here.\n", "assert check(answer)"])
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})


def run(notebook: nbformat.NotebookNode, name: str) -> None:
    settings = {"timeout": 600, "kernel_name": "python3", "coalesce_streams": True}
    NotebookClient(notebook, config=NO_PORTS, **settings).execute()
    for cell in notebook.cells:
        for shown in (output.get("data", {}) for output in cell.get("outputs", [])):
            if shown.get("text/plain", "").startswith("<Figure") and "image/png" not in shown:
                raise RuntimeError(f"A figure of {name} was not drawn.")
            if "image/png" in shown and not cell.metadata.get("alt"):
                raise RuntimeError(f"A figure of {name} has no alt text.")


def number_of(lesson: Path) -> int:
    return int(lesson.name.partition("_")[0])


def main(wanted: list[str]) -> None:
    OUT.mkdir(parents=True, exist_ok=True)
    os.environ["BLRCHECK_PROGRESS"] = "off"  # a page keeps every line that its kernel printed
    lessons = sorted(HERE.glob("[0-9]*_*.py"), key=number_of)
    pages, contents = ["index", *(lesson.stem for lesson in lessons), "index"], []
    for place, lesson in enumerate(lessons):
        start, notebook = time.perf_counter(), jupytext.read(lesson)
        heading, facts, *_ = notebook.cells[0].source.split("\n\n")
        title = heading.removeprefix("# ")
        contents.append({"name": lesson.stem, "title": title, "facts": facts})
        if wanted and str(number_of(lesson)) not in wanted:
            continue
        nbformat.write(for_students(notebook), OUT / f"{lesson.stem}.ipynb")
        run(notebook, lesson.name)
        links = {"Previous": pages[place], "Contents": "index", "Next": pages[place + 2]}
        sections = [
            (fold, list(cells)) for fold, cells in itertools.groupby(notebook.cells, fold_of)
        ]
        write_page(lesson.stem, title=title, notebook=lesson.stem, links=links, sections=sections)
        print(f"{lesson.name}: {time.perf_counter() - start:.0f} s", flush=True)
    write_page("index", title="Lessons in the Bayesian workflow", contents=contents)
    print(f"Open {OUT / 'index.html'}")


if __name__ == "__main__":
    main(sys.argv[1:])
