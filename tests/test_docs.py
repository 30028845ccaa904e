"""Run every `sh` and `python` block of the README and the docs, in order, as a reader would."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest

import comparisons
from blrcheck import read_run
from comparisons import text
from comparisons.run import concerns
from tests.cases import agrees

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def stored_run(result):
    return read_run(Path(result.out.splitlines()[-1].removeprefix("Report: ")).parent)


def blocks(page):
    return re.findall(
        r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL
    )


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, cli):
    def run(line):
        program, *arguments = shlex.split(line)
        if program != "blrcheck":
            subprocess.run(line, shell=True, check=True)
        elif arguments[0] == "score":  # it too samples, so one inconclusive run is no failure
            assert cli(*arguments).code in (0, 3), line
        elif arguments[0] == "compare":
            assert agrees(lambda seed: stored_run(cli(*arguments, "--seed", seed)))
        else:
            assert cli(*arguments).code == 0, line

    names = {}
    for language, code in blocks(page):
        if language == "python":
            exec(code, names)
        else:
            for line in code.splitlines():
                run(line)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_demo_passes_and_prints_what_the_readme_shows(cli):
    printed = []

    def run(seed):
        printed[:] = (result := cli("demo", "--seed", seed)).out.splitlines()
        return stored_run(result)

    assert agrees(run)
    readme = (ROOT / "README.md").read_text("utf-8")
    exact = [
        line
        for line in printed
        if line.lstrip().startswith(("The exact", "EM", "weight", "Report"))
    ]
    assert len(exact) == 4
    assert all(line in readme for line in exact)
    warned = text.wrapped(concerns.warnings(read_run("out/demo")))
    assert sum("run again" not in line and line not in warned for line in printed) <= 28
    assert printed[1].startswith("  With α and β fixed at EM's values")
    assert "adequate" not in "".join(printed)
    stored = json.loads(Path("out/demo/result.json").read_text())["comparisons"]
    fixed, _, plug_in = stored
    assert np.allclose([fixed["m"], fixed["s2"]], [plug_in["m"], plug_in["s2"]])
    assert np.allclose(fixed["sampled_var"], fixed["s2"], rtol=0.05)
    assert np.allclose(fixed["sampled_mean"], fixed["m"], atol=0.01)
    assert Path("out/demo/report.html").stat().st_size < 5e6


def test_the_files_that_the_architecture_names_exist():
    named = re.findall(
        r"`([\w/]+\.(?:py|html|txt))`", (ROOT / "docs/architecture.md").read_text("utf-8")
    )
    folders = (
        "analytic",
        "pymc_models",
        "comparisons",
        "blrcheck",
        "tests",
        "lessons",
        "benchmarks",
    )
    files = [path for folder in folders for path in (ROOT / folder).rglob("*.*")]
    assert [name for name in named if not any(path.match(name) for path in files)] == []


def test_the_readme_shows_what_a_wrong_derivation_prints(capsys):
    names = {}
    for language, code in blocks(ROOT / "README.md"):
        if language == "python":
            exec(code, names)
    shown = re.search(r"```text\n(Verdict: fail\n.*?)```", PAGES[0].read_text("utf-8"), re.DOTALL)
    assert shown[1] in capsys.readouterr().out


def test_the_conjugate_example_passes_the_right_shape_and_fails_the_wrong_one():
    code, names = blocks(ROOT / "docs/derivations.md")[-1][1], {}

    def run(seed):
        exec(code.replace("random_seed=1", f"random_seed={seed}"), names)
        return names["right"]

    assert agrees(run)
    assert names["wrong"].verdict == "fail"


def test_the_pytest_example_passes():
    names = {"comparisons": comparisons}
    first, second = (code for _, code in blocks(ROOT / "docs/samplers.md"))
    exec(first.rpartition("print(")[0] + second, names)
    for name in names["test_my_sampler"].pytestmark[0].args[1]:
        names["test_my_sampler"](name)
