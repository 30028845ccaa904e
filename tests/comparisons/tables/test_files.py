"""A file as people save it gives the clean file's result, or a message that names the cause."""

import contextlib
import io
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analytic import InputError
from blrcheck.formulas.prior_text import parse_column_priors, parse_scale

CLEAN = "größe,kind,y\n0.5,a,1.25\n1.5,b,2.5\n2.25,a,2.75\n3.5,b,5.5\n4,a,4.25\n"
FRAME = pd.read_csv(io.StringIO(CLEAN))
LINES = CLEAN.splitlines()
MODEL = ["--formula", "y ~ größe + kind", "--weight-sd", "3", "--noise-sd", "1", "--json"]
SAVED = {
    "semicolons": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "semicolons with points": CLEAN.replace(",", ";").encode(),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=",").encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "empty rows": ("\n,,\n" + CLEAN.replace("\n", "\n\n,,\n  \n")).encode(),
    "empty columns": "\n".join(f",{line},," for line in LINES).encode(),
    "trailing separators": "\n".join([LINES[0], *(f"{line}," for line in LINES[1:])]).encode(),
    "title": f"Growth of y, by kind, in 2026\n\n{CLEAN}".encode(),
    "write.csv": FRAME.to_csv(quoting=2).encode(),
    "write.table": FRAME.to_csv(index_label=False).encode(),
    "letter case": CLEAN.replace("kind,y", "Kind,Y").encode(),
    "junk in unused columns": "\n".join(f"{line},n.d.,n.d." for line in LINES).encode(),
    "parquet": FRAME.to_parquet(),
}


@pytest.fixture
def fit(cli):
    def run(content, *options):
        Path("data").write_bytes(content.encode() if isinstance(content, str) else content)
        return cli("fit", "data", *(options or MODEL))

    return run


@pytest.mark.parametrize("form", SAVED)
def test_each_form_gives_the_clean_result(fit, form):
    result = fit(SAVED[form])
    assert result.code == 0, result.err
    for key in ("mean", "sd"):
        assert result.json["weights"][key] == fit(CLEAN).json["weights"][key]


@pytest.mark.parametrize("form", SAVED)
def test_large_files_are_read_alike(fit, form, monkeypatch):
    expected = fit(SAVED[form]).json
    monkeypatch.setattr("comparisons.tables.files._LARGE_FILE", 0)
    assert fit(SAVED[form]).json == expected


@pytest.mark.parametrize("row_names", [False, True])
def test_categories_keep_their_spelling_in_a_large_file(cli, monkeypatch, row_names):
    monkeypatch.setattr("comparisons.tables.files._LARGE_FILE", 0)
    rows = ["1.1,1", "1.10,2", "1.1,3", "1.10,5"]
    rows = [f'"{number}",{row}' for number, row in enumerate(rows)] if row_names else rows
    Path("data.csv").write_text("\n".join(["release,y", *rows]))
    model = "--formula", "y ~ 0 + C(release)", "--prior", "*=Flat", "--noise-sd", 1
    assert cli("fit", "data.csv", *model, "--json").json["weights"]["mean"] == pytest.approx(
        [2, 3.5]
    )


def test_workbooks(fit, cli):
    with pd.ExcelWriter("book.xlsx") as book:
        (2 * FRAME).to_excel(book, sheet_name="Old", index=False)
        FRAME.to_excel(book, sheet_name="New", index=False, startrow=2, startcol=1)
        book.sheets["New"]["A1"] = "A title"
    assert "Choose one with --sheet" in cli("fit", "book.xlsx", *MODEL).err
    assert cli("fit", "book.xlsx", "--sheet", "new", *MODEL).json == fit(CLEAN).json


def test_standard_input_and_a_stated_encoding(fit, cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode("cp850"))))
    assert cli("fit", "-", "--encoding", "cp850", *MODEL).json == fit(CLEAN).json


def column(*cells, separator=","):
    return "".join(
        f'"{cell}"{separator}{y}\n' for cell, y in zip(["x", *cells], "y123", strict=False)
    )


def read(fit, content, *options):
    """The values of x, recovered from the predictions of a weight that is pinned at 1."""
    pinned = [
        "--formula",
        "y ~ 0 + x",
        "--prior",
        "x=Normal(1, 1e-30)",
        "--noise-sd",
        "1",
        "--json",
    ]
    return fit(content, *pinned, *options)


@pytest.mark.parametrize(
    ("content", "options", "values"),
    [
        (column("1,234", "2,5"), [], [1.234, 2.5]),
        (column("1,234", "2.5"), [], [1234, 2.5]),
        (column("1,234", "1,234,567"), [], [1234, 1234567]),
        (column("1,234", "7", separator=";"), [], [1.234, 7]),
        (column("1.234,5", "−7", separator=";"), [], [1234.5, -7]),
        (column("1 234,5", "1,5E3", separator=";"), [], [1234.5, 1500]),
        (column("1,234", "7"), ["--decimal", "."], [1234, 7]),
        (column("1.234", "7"), ["--decimal", ","], [1234, 7]),
        (column("19700103", "19700201"), ["--date-format", "%Y%m%d"], [2, 31]),
        (column("TRUE", "false"), [], [1, 0]),
        (column("1970-01-03", "1970-02-01 12:00"), [], [2, 31.5]),
        (column("03/01/1970", "13/01/1970"), [], [2, 12]),
        (column("01/03/1970", "1/13/1970"), [], [2, 12]),
        (column("3 Jan 1970", "January 13, 1970"), [], [2, 12]),
        (column("03/01/70", "04/01/70"), ["--date-format", "%d/%m/%y"], [2, 3]),
    ],
)
def test_numbers_and_dates_that_are_settled(fit, content, options, values):
    result = read(fit, content, *options)
    assert result.json["predictive"]["mean"] == pytest.approx(values), result.err
    assert ("days since 1970" in " ".join(result.json["notes"])) == ("70" in content)


@pytest.mark.parametrize(("second", "is_noted"), [("19700201", True), ("19701301", False)])
def test_numbers_that_could_all_be_dates_stay_numbers_with_a_note(fit, second, is_noted):
    result = read(fit, column("19700103", second))
    assert result.json["predictive"]["mean"] == pytest.approx([19700103, int(second)])
    assert ("--date-format %Y%m%d" in " ".join(result.json["notes"])) == is_noted


@pytest.mark.parametrize(
    ("content", "causes"),
    [
        (column("7", "1,234"), ["Row 3", "'1,234'", "--decimal"]),
        (column("7", "1.234", separator=";"), ["Row 3", "'1.234'", "--decimal"]),
        (column("1,5", "2.5"), ["decimal mark"]),
        (column("03/04/2026", "05/04/2026"), ["Row 2", "'03/04/2026'", "--date-format"]),
        (column("2026-02-30", "2026-02-03"), ["Row 2", "not a date"]),
        (column("1", "n.d.", "3"), ["Row 3", "'n.d.'", "C(column)"]),
        (column("5%", "7%"), ["Row 2", "'5%'"]),
        (column("1", "", "NA"), ["Row 3", "2 in all", "--drop-missing"]),
        (column("1", "inf"), ["Row 3", "infinite"]),
        (column("Male", "male"), ["letter case"]),
        (column("Male", "Male."), ["full stop", "'Male.'"]),
        (column("Male", "\uff2dale"), ["character width"]),
        ("x,x,y\n1,2,3\n", ["repeats 'x'", "columns 1 and 2"]),
        ("x,y\n1,2\n1,5,3\n4,5\n", ["Row 3", "more cells"]),
        ("id,x,y\na,1,2\nb,3,4\nTotal,4,6\n", ["Row 4", "'Total'"]),
        ("1,2\n3,4\n", ["no header"]),
        ("x,y\n0.1,2,7\n0.2,4,3\n0.3,6,9\n", ["Row 2", "more cells"]),
        ('x,y,n\n1,2,ok\n2,4,"\n3,6,"\n4,8,ok\n', ["row 3", "quotation"]),
        ("id,x,y\na,1,2\nb,3,4\nMean,2,3\nSD,1,1\n", ["Row 4", "'Mean'"]),
        (column("1 day", "5 days"), ["'1 day'"]),
        ("x,y\n", ["no rows"]),
        ("", ["empty"]),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(fit, content, causes):
    result = read(fit, content)
    assert result.code == 2
    assert all(cause in result.err for cause in causes), result.err


def test_dropping_missing_rows_reports_the_count(fit):
    result = read(fit, column("1", "", "3"), "--drop-missing")
    assert result.json["predictive"]["mean"] == pytest.approx([1, 3])
    assert "Dropped 1 of 3 rows" in result.json["notes"][0]


def test_one_column_of_new_rows_with_decimal_commas(fit):
    Path("new.csv").write_text("x\n1,5\n2,5\n")
    assert read(fit, column("1", "2"), "--at", "new.csv").json["predictive"]["mean"] == [1.5, 2.5]


def test_priors_as_typed():
    assert str(parse_scale(" half_student_t(3, Scale = 1e1) ")) == "HalfStudentT(df=3, scale=10)"
    priors = parse_column_priors(["C(g, levels=[1])=normal(mean=0, sd=5)", "*=flat"])
    assert {name: str(prior) for name, prior in priors.items()} == {
        "C(g, levels=[1])": "Normal(mean=0, sd=5)",
        "*": "Flat",
    }


PIECES = [
    "Gamma",
    "Normal",
    "Flat",
    "LogNormal",
    "default",
    "(",
    ")",
    ",",
    "=",
    "rate",
    "-1",
    "2",
    "1e999",
    "nan",
    " ",
    "x",
]


@settings(max_examples=1000)
@given(st.text() | st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_text_gives_a_prior_or_an_input_error(text):
    with contextlib.suppress(InputError):
        assert parse_scale(text) is not None
    with contextlib.suppress(InputError):
        assert len(parse_column_priors([text])) == 1
