import csv

import openpyxl
import pytest
from finished import NAMES, label_row, labelled, preferred, with_evidence
from hypothesis import given
from hypothesis import strategies as st

from pcct_ray.cli.main import main
from pcct_ray.corpus.cells import escape_formulas, unescape_formulas
from pcct_ray.corpus.labels.labelled import read_labelled

FOOD, STAFF, _ = NAMES
ROWS = [
    label_row(0, "Good soup.", {FOOD: "positive"}, shop="007"),
    label_row(0, "Cold rice, rude man.", {STAFF: "negative", FOOD: "negative"}, 1, "007", score=0.5),
    label_row(2, '=HYPERLINK("x")', {FOOD: "neutral"}, shop="@A1", score=0.41),
    label_row(3, "<r><t>é;=1+1</t></r>", {}, shop="-5"),
]


def read_csv(file):
    with file.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def test_the_first_releases_unordered_parts_come_out_in_input_order(tmp_path):
    assert main(["export", labelled(tmp_path, ROWS[::-1], part="3_ab12.parquet")]) == 0
    rows = read_csv(tmp_path / "segments.csv")
    assert [row["text"] for row in rows] == [
        "Good soup.",
        "Cold rice, rude man.",
        '\'=HYPERLINK("x")',
        "<r><t>é;'=1+1</t></r>",
    ]
    assert [row["input_shop"] for row in rows] == ["007", "007", "'@A1", "-5"]
    assert (rows[1]["categories"], rows[1]["sentiments"], rows[1]["score_food"]) == (
        f"{STAFF}; food",
        "negative; negative",
        "0.5",
    )


def test_the_evidence_is_exported_as_words(tmp_path):
    felt = {STAFF: "negative", FOOD: "negative"}
    row = with_evidence(
        label_row(0, "👎 Fish &amp; chips; cold. Rude man.", felt), "Rude man", "Fish &amp; chips; cold"
    )
    assert main(["export", labelled(tmp_path, [row, ROWS[2] | {"evidence": None}])]) == 0
    assert [row["evidence"] for row in read_csv(tmp_path / "segments.csv")] == ["Rude man; Fish & chips, cold", ""]


def test_a_row_a_record_in_a_workbook_with_no_formula(tmp_path):
    assert main(["export", labelled(tmp_path, ROWS), "--by", "record", "--format", "xlsx"]) == 0
    cells = list(openpyxl.load_workbook(tmp_path / "records.xlsx").active.iter_rows())
    assert {cell.data_type for row in cells for cell in row} <= {"s", "n", "inlineStr"}
    found = {column[0].value: [cell.value for cell in column[1:]] for column in zip(*cells, strict=True)}
    assert found["row"] == [0, 1, 2, 3]
    assert found["text"] == ["Good soup. Cold rice, rude man.", None, ROWS[2]["text"], ROWS[3]["text"]]
    assert found["input_shop"] == ["007", "B", "@A1", "-5"]
    assert found["sentiment_food"] == ["mixed", None, "neutral", None]
    assert found["rejected"] == [None, "blank", None, None]


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_the_least_certain_come_back_as_examples(tmp_path, ending):
    sheet = str(tmp_path / f"check.{ending}")
    assert main(["export", labelled(tmp_path, ROWS * 2), "--uncertain", "2", "--output", sheet]) == 0
    found = [(row.text, row.categories) for row in read_labelled(sheet, NAMES)]
    assert found == [(ROWS[2]["text"], [FOOD]), (ROWS[1]["text"], [STAFF, FOOD])]


def test_a_sheet_that_was_corrected_is_not_replaced(tmp_path, capsys):
    command, sheet = ["export", labelled(tmp_path, ROWS), "--uncertain", "3"], tmp_path / "uncertain.csv"
    assert main(command) == main(command) == 0
    sheet.write_text("corrected")
    assert main(command) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert sheet.read_text() == "corrected"


def test_preferences(tmp_path):
    assert main(["export", preferred(tmp_path, [("=Go", "C", "b")], [])]) == 0
    [row] = read_csv(tmp_path / "preferences.csv")
    assert (row["a"], row["label"], row["p_b"]) == ("'=Go", "b", "0.8")


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_no_cell_is_a_formula_whichever_separator_opens_the_file(tmp_path, separator):
    texts = ["a;=1+1", 'a;"=1+1', "a; @SUM(1)", "a\n=1+1", "a\r-1+A1", "a\t+A1", 'a",=1+1', "a;"]
    assert (
        main(["export", labelled(tmp_path, [label_row(n, text, {}, shop=text) for n, text in enumerate(texts)])]) == 0
    )
    with (tmp_path / "segments.csv").open(encoding="utf-8-sig", newline="") as stream:
        cells = [cell for row in csv.reader(stream, delimiter=separator) for cell in row]
    assert not [cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@"))]
    assert [row.text for row in read_labelled(str(tmp_path / "segments.csv"), NAMES)] == [
        text.replace("\r", "\n") for text in texts
    ]


@given(st.text("'=+-@\t\r\n;\" a1", max_size=6))
def test_no_text_stays_a_formula_and_every_text_comes_back(text):
    assert unescape_formulas(escape_formulas(text)) == text
    assert not escape_formulas(text).lstrip(" ").startswith(("=", "@", "\t", "\r", "+a", "-a"))
