"""Reading a manuscript's figures, the command's flags, and the files that it writes."""

import contextlib
import csv
import os
import re
import subprocess
import sys

import nbformat
import openpyxl
import pytest
from bs4 import BeautifulSoup

from second_opinion import audit_scores, paths
from second_opinion.cli import main
from second_opinion.cli.export import render_markdown
from second_opinion.cli.notebooks import read_declared_parameters
from second_opinion.errors import UserError
from second_opinion.manuscript import score_table
from second_opinion.rendering import notebook_page
from second_opinion.stats.consistency.figures import read_count, read_figure
from support import run_cells

PLAIN_CSV = (
    "name,accuracy,sensitivity,specificity,positives,negatives\nA,98.63,98.56,98.70,1252,1230\nB,99.08,98.65,98.41,,\n"
)


def write_scores(tmp_path, text):
    (path := tmp_path / "scores.csv").write_text(text, "utf-8")
    return path


def read_verdicts(path):
    return [
        (row.name, row.verdict, [round(f.value, 6) for f in row.row.figures]) for row in audit_scores(path, folds=1)
    ]


@pytest.mark.parametrize(
    "printed",
    [
        *("98.6", "0.986", ".986", "98,6", "98·6", "98.6 %", "98.6\u00a0%", "9.86E-01", 98.6, "**98.6**"),
        *("98.6*", "98.6†‡", "98.6a", "98.6²", "98.6 [12]", "98.6 (97.1–99.3)", "98.6% (95% CI 97.1 to 99.3)"),
        *("98.6 ± 0.4", "98.6+/-0.4", "98.6 ± 0.4%", "98.6 (0.4)", "98.6* ± 0.4", "98.6 ± 0.4ᵃ", "98.6 (69/70)"),
    ],
)
def test_a_figure_is_parsed_in_journal_formats(printed):
    figure = read_figure("accuracy", printed)
    assert (figure.low, figure.value, figure.high) == pytest.approx((0.9855, 0.986, 0.987))
    assert figure.spread == ("0.4" in str(printed))


@pytest.mark.parametrize("printed", ["98.63000000000001", "0.9862999999999999", "98.62999725", "0.98629999161"])
def test_floating_point_noise_is_not_parsed_as_significant_digits(printed):
    figure = read_figure("accuracy", printed)
    assert (figure.low, figure.high) == pytest.approx((0.98625, 0.9864))


@pytest.mark.parametrize("printed", ["1252", "1,252", "1.252", "1 252", "1\u202f252", "1'252", "1252.0", 1252])
def test_a_count_is_parsed_with_any_thousands_separator(printed):
    assert read_count("total", printed) == 1252


def test_a_small_number_beside_percentages_may_be_a_fraction_or_a_percentage():
    sizes = {"positives": 250, "negatives": 250, "folds": 1}
    assert audit_scores(accuracy="85.0", sensitivity="0.8", specificity="90.0", **sizes).verdict == "possible"
    assert audit_scores(accuracy="45.4", sensitivity="0.8", specificity="90.0", **sizes).verdict == "possible"
    assert audit_scores(accuracy="60.0", sensitivity="0.8", specificity="90.0", **sizes).verdict == "impossible"


@pytest.mark.parametrize(
    "text",
    [
        PLAIN_CSV.replace(",", ";").replace(".", ","),
        PLAIN_CSV.replace(",", "\t").replace("\n", "\r\n"),
        "\ufeffTable 2. Results\n\n" + PLAIN_CSV.replace("\nB", "\n,,,,,\n,-,-,-,-,-\nB") + "* p < 0.05\n",
        "Model,ACC (%),Recall/Sensitivity,Spec.,P,N\n" + PLAIN_CSV.partition("\n")[2].replace(",,", ",–,n/a"),
        ",Acc. [%],Sens. [%],Spec. [%],#pos,#neg\n" + PLAIN_CSV.partition("\n")[2],
    ],
)
def test_a_table_is_parsed_in_common_csv_dialects(tmp_path, text):
    expected = [("A", "possible", [0.9863, 0.9856, 0.987]), ("B", "impossible", [0.9908, 0.9865, 0.9841])]
    assert read_verdicts(write_scores(tmp_path, PLAIN_CSV)) == read_verdicts(write_scores(tmp_path, text)) == expected


def test_trailing_zeros_dropped_by_a_workbook_make_no_row_impossible(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Method", "Accuracy", "Sensitivity", "Specificity", "Positives", "Negatives", "AUC"])
    workbook.active.append(["Numbers", 0.95, 1.000, 0.900, 40, 40, 0.99])
    workbook.active.append(["Unrounded", 71 / 80, 34 / 37, 37 / 43, 37, 43, 0.9])
    workbook.active.append(["Wrong", 99.08, 98.65, 98.41, None, None, 0.9])
    workbook.save(tmp_path / "scores.xlsx")
    audit = audit_scores(tmp_path / "scores.xlsx", folds=1)
    assert [row.verdict for row in audit] == ["possible", "possible", "impossible"]
    assert "not checked: AUC" in audit.notes[0]
    assert "trailing zeros" in audit.notes[1]


def test_size_arguments_are_defaults_for_the_rows_of_a_file(tmp_path):
    audit = audit_scores(write_scores(tmp_path, PLAIN_CSV), total=500)
    assert [row.row.total for row in audit] == [2482, 500]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--accuracy 90 --positives -5 --negatives 10", "positives must be a whole number from 1"),
        ("--accuracy 100.5", "accuracy must be from 0 to 100, not 100.5"),
        ("--accuracy -3", "accuracy must be from 0 to 100"),
        ("--accuracy high", "accuracy must be a score such as"),
        ("--accuracy 90 --total 10.5", "total must be a whole number"),
        ("--accuracy 90 --total 100.000", "two ways"),
        ("--accuracy 90 --total 5000000000", "from 1 to 1,000,000,000"),
        ("--accuracy 90 --positives 5 --negatives 5 --total 12", "add up to 10"),
        ("--accuracy 90 --positives 5 --negatives 5 --classes 3", "both 2 and 3"),
        ("--accuracy 90 --matrix 1,2,3", "must be square"),
        ("--accuracy 90 --prevalence 100", "prevalence must lie between"),
        ("--accuracy --total 10", "--accuracy needs a value"),
        ("--acuracy 90", "Unknown option --acuracy"),
        ("--total 10", "at least one score"),
        ("", "at least one score"),
        ("--scores absent.csv", "is not a file"),
        ("--scores absent.csv --accuracy 90", "belongs to one result"),
        ("shmdnn --accuracy 90", "runs alone"),
    ],
)
def test_bad_input_gets_one_line_before_anything_runs(capsys, arguments, message):
    assert main.main(["manuscript", *arguments.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,accuracy,colour\nA,90,red\n", "unknown column, 'colour'"),
        ("name,accuracy,acc\nA,90,91\n", "more than one column for accuracy"),
        ("name,accuracy\nA,90\nB,190\n", "row 3: accuracy must be from 0 to 100"),
        ("name,accuracy\n", "no results"),
        ("name,accuracy\n" + "A,90\n" * (score_table.MAX_ROW_COUNT + 1), "limit of 20,000 rows"),
    ],
    ids=["unknown", "repeated", "too high", "empty", "too long"],
)
def test_an_invalid_table_raises_a_specific_error(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        audit_scores(write_scores(tmp_path, text))


def parse_plan(arguments):
    return main.make_plan(main.parse_arguments(arguments.split()))


@pytest.mark.parametrize(
    ("flags", "papermill"),
    [
        ("--seed 3 shmdnn --trials=5", "shmdnn -p seed 3 -p trials 5"),
        ("--images own_data --method shmdnn", "own_data -p images true -p method shmdnn"),
        ("own_data --images false --label -x", "own_data -p images false -p label -x"),
        ("manuscript --balanced-accuracy 98.60", "manuscript -p balanced_accuracy 98.60"),
    ],
)
def test_a_flag_is_the_same_as_p(flags, papermill):
    assert parse_plan(flags) == parse_plan(papermill)
    assert all(parse_plan(flags).notebooks.values())


def test_figures_stay_text_and_the_manuscript_stays_out_of_the_published_reports():
    plan = parse_plan("manuscript --accuracy 98.60")
    assert list(plan.notebooks.values()) == [{"accuracy": "98.60"}]
    assert plan.output_directory.parent == paths.RUNS
    assert "manuscript" not in {notebook.stem for notebook in parse_plan("").notebooks}


@pytest.mark.parametrize("notebook", sorted(paths.NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_help_gives_every_parameter_and_its_meaning(capsys, notebook):
    assert main.main([notebook.stem, "--help"]) == 0
    help_text = "".join(capsys.readouterr().out.split())
    for name, parameter in read_declared_parameters(notebook).items():
        assert f"--{name.replace('_', '-')}" in help_text
        if name != "profile":
            assert parameter.description
            assert "".join(parameter.description.split()) in help_text


def test_the_manuals_example_runs(capsys):
    (example,) = re.findall(r"```python\n(.*?)```", (paths.ROOT / "docs/manuscript.md").read_text("utf-8"), re.S)
    exec(example, {})
    assert "between sensitivity and specificity" in capsys.readouterr().out


def test_one_row_imports_no_slow_library():
    code = (
        "import sys, second_opinion; assert 'numpy' not in sys.modules;"
        "audit = second_opinion.audit_scores(accuracy='99.08', sensitivity='98.65', specificity='98.41', folds=1);"
        "print(audit.verdict,"
        "*{'tensorflow', 'keras', 'sklearn', 'pandas', 'scipy', 'mlscorecheck'} & set(sys.modules))"
    )
    environment = os.environ | {"PYTHONPATH": str(paths.ROOT / "lib")}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).split() == ["impossible"]


def test_the_page_imports_neither_pandas_nor_matplotlib():
    code = "import sys, second_opinion.manuscript.page; print(*{'pandas', 'matplotlib', 'sklearn'} & set(sys.modules))"
    environment = os.environ | {"PYTHONPATH": str(paths.ROOT / "lib")}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).split() == []


def test_the_notebook_passes_on_every_parameter_and_labels_its_example():
    assert run_cells("manuscript")["is_example"]
    for name in read_declared_parameters(paths.NOTEBOOKS / "manuscript.ipynb").keys() - {"name", "scores"}:
        with pytest.raises(UserError, match=f"{name} must"):
            run_cells("manuscript", **{"accuracy": "90"} | {name: "wrong"})


@pytest.mark.parametrize(
    ("accuracy", "verdict", "has_warning"),
    [
        ("92.6", "possible", False),
        ("92.60", "impossible", False),
        (92.60, "undetermined", True),
        (92.65, "possible", True),
    ],
)
def test_a_float_says_when_its_trailing_zeros_could_change_the_verdict(accuracy, verdict, has_warning):
    """63 of 68 is 92.647%, and 92.65% could be 92.650%."""
    audit = audit_scores(accuracy=accuracy, total=68, folds=1)
    assert (audit.verdict, "Trailing zeros could change" in audit.reason) == (verdict, has_warning)


def test_a_float_that_no_zeros_could_change_gets_no_warning():
    audit = audit_scores(accuracy=85.0, sensitivity=90.0, positives=50, negatives=50)
    assert audit.verdict == "possible"
    assert "zeros" not in audit.reason


def test_the_trailing_zero_of_a_whole_float_makes_no_row_impossible():
    assert audit_scores(accuracy=93.0, total=68, folds=1).verdict == "undetermined"


@pytest.fixture
def run_notebook(monkeypatch):
    """Run every cell in one namespace, continuing after an error, and return what was displayed."""
    namespace, displayed = {}, []
    monkeypatch.setattr(notebook_page, "display", lambda html: displayed.append(html.data))

    def run(assignment):
        displayed.clear()
        for cell in nbformat.read(paths.NOTEBOOKS / "manuscript.ipynb", 4).cells:
            if cell.cell_type == "code":
                with contextlib.suppress(UserError, SyntaxError, NameError):
                    exec(cell.source + f"\n{assignment}" * ("parameters" in cell.metadata.get("tags", ())), namespace)
        return "".join(displayed)

    return run


@pytest.mark.parametrize("assignment", ["accuracy = '190'", "accuracy = 92.60", "accuracy = 92.6 ± 0.4"])
def test_after_an_input_error_the_notebook_shows_no_earlier_result(run_notebook, assignment):
    assert "Earlier model" in run_notebook("accuracy, name = '90', 'Earlier model'")
    displayed = run_notebook(assignment)
    assert "Earlier model" not in displayed
    assert "There is no result" in displayed


def test_the_notebook_refuses_an_unquoted_score():
    with pytest.raises(UserError, match="accuracy must be text in quotes"):
        run_cells("manuscript", accuracy=92.60)


def test_outside_the_command_the_notebook_claims_no_file(run_notebook):
    displayed = run_notebook("accuracy = '90'")
    assert "No file was written" in displayed
    assert "review.md" not in displayed + (paths.NOTEBOOKS / "manuscript.ipynb").read_text("utf-8")


def test_the_command_writes_three_files_in_which_names_stay_text(tmp_path, capsys):
    names = ["=1+1", "<script>alert(1)</script>", "[link](http://example.org) *$x$* `y`"]
    rows = ["98.63,98.56,98.70,1252,1230", "99.08,98.65,98.41,,", "98.6,,,,"]
    text = PLAIN_CSV.partition("\n")[0] + "".join(f"\n{name},{row}" for name, row in zip(names, rows, strict=True))
    output_directory = tmp_path / "out"
    assert (
        main.main(
            [
                "manuscript",
                "--scores",
                str(write_scores(tmp_path, text)),
                "--folds",
                "1",
                "--output-dir",
                str(output_directory),
            ]
        )
        == 0
    )
    assert "1 is impossible, 1 is undetermined and 1 is possible" in capsys.readouterr().out
    assert {file.name for file in output_directory.glob("[!.]*")} == {"manuscript.html", "verdicts.csv", "review.md"}

    header, *lines = csv.reader((output_directory / "verdicts.csv").read_text("utf-8").splitlines())
    assert header == ["name", "verdict", "reason"]
    assert [line[:2] for line in lines] == [["'=1+1", "possible"], [names[1], "impossible"], [names[2], "undetermined"]]
    assert "TP 1234, FN 18, FP 16, TN 1214" in lines[0][2]
    page = BeautifulSoup((output_directory / "manuscript.html").read_text("utf-8"), "html.parser").main
    review = BeautifulSoup(
        render_markdown((output_directory / "review.md").read_text("utf-8").replace("\\$", "&#36;")), "html.parser"
    )
    assert "also in review.md" in page.get_text()
    for document in (page, review):
        assert not document(["script", "a", "math", "em"])
        assert all(name in document.get_text() for name in names)
