"""Fill the page's template from a run."""

import base64
import warnings
from dataclasses import dataclass
from functools import partial

import jinja2

from blrcheck.report import catalogue, tables
from blrcheck.report.style import NotApplicable, styled, to_svg
from comparisons import summary
from comparisons.run import Run

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("blrcheck.report", "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Picture:
    title: str
    sentence: str  # what it shows or, without a source, why it is missing
    source: str | None = None


def render(run: Run) -> str:
    template = _TEMPLATES.get_template("page.html")
    return template.render(
        run=run, picture=partial(_picture, run), tables=tables, priors=summary.priors
    )


def _picture(run: Run, name: str) -> Picture:
    title = catalogue.title(name)
    try:
        drawing = catalogue.draw(run, name)
        with styled():
            svg = base64.b64encode(to_svg(drawing.figure)).decode()
    except NotApplicable as reason:
        return Picture(title, f"Not shown. {reason}")
    except Exception as error:  # noqa: BLE001  no figure is worth the draws or the verdict
        sentence = f"This figure could not be drawn ({type(error).__name__}: {error})."
        warnings.warn(f"{name}: {sentence}", RuntimeWarning, stacklevel=1)  # tests raise it
        return Picture(title, sentence)
    return Picture(title, drawing.sentence, f"data:image/svg+xml;base64,{svg}")
