"""Run the lessons, and write them as linked HTML pages under out/lessons."""

import re
import sys
import time
from pathlib import Path

import jupytext
import nbformat
from nbclient import NotebookClient
from nbconvert import HTMLExporter
from traitlets.config import Config

HERE = Path(__file__).parent
OUT = HERE.parent / "out" / "lessons"
NO_PORTS = Config({"KernelManager": {"transport": "ipc"}})
# No scripts and no outside requests, unlike nbconvert's full templates.
PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><title>{title}</title>
<meta name="viewport" content="width=device-width, initial-scale=1"><style>
body {{ max-width: 52rem; margin: 0 auto; padding: 1rem; font: 16px/1.5 system-ui, sans-serif }}
pre {{ margin: .5rem 0; padding: .6rem; white-space: pre-wrap; font-size: .8rem }}
.input_area pre {{ background: #f4f4f4 }}
.output_text pre {{ border-left: 3px solid #56b4e9 }}
.prompt, .anchor-link {{ display: none }}
img {{ max-width: 100% }}
nav {{ display: flex; gap: 2rem; margin: 1rem 0 }}
</style></head><body><nav>{links}</nav>{body}<nav>{links}</nav></body></html>"""


def title_of(lesson: Path) -> str:
    return re.findall(r"^# # (.+)", lesson.read_text("utf-8"), re.MULTILINE)[0]


def write(name: str, title: str, notebook: nbformat.NotebookNode, links: dict[str, str]) -> None:
    body, _ = HTMLExporter(template_name="basic").from_notebook_node(notebook)
    nav = "".join(f'<a href="{page}.html">{text}</a>' for text, page in links.items())
    (OUT / f"{name}.html").write_text(PAGE.format(title=title, links=nav, body=body), "utf-8")


def main(wanted: list[str]) -> None:
    OUT.mkdir(parents=True, exist_ok=True)
    lessons = sorted(HERE.glob("[0-9]_*.py"))
    pages = ["index", *(lesson.stem for lesson in lessons), "index"]
    for place, lesson in enumerate(lessons):
        if wanted and lesson.name[0] not in wanted:
            continue
        start, notebook = time.perf_counter(), jupytext.read(lesson)
        NotebookClient(notebook, timeout=600, kernel_name="python3", config=NO_PORTS).execute()
        for output in (output for cell in notebook.cells for output in cell.get("outputs", [])):
            shown = output.get("data", {})
            if shown.get("text/plain", "").startswith("<Figure") and "image/png" not in shown:
                raise RuntimeError(f"A figure of {lesson.name} was not drawn.")
        links = {"Previous": pages[place], "Contents": "index", "Next": pages[place + 2]}
        write(lesson.stem, title_of(lesson), notebook, links)
        print(f"{lesson.name}: {time.perf_counter() - start:.0f} s")
    contents = "\n".join(f"- [{title_of(lesson)}]({lesson.stem}.html)" for lesson in lessons)
    title = "Lessons in the Bayesian workflow"
    cell = nbformat.v4.new_markdown_cell(f"# {title}\n\n{contents}")
    write("index", title, nbformat.v4.new_notebook(cells=[cell]), {})
    print(f"Open {OUT / 'index.html'}")


if __name__ == "__main__":
    main(sys.argv[1:])
