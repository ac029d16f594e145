import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from saved_files import REVIEWS, as_csv, as_xlsx, opened, records, save, texts

from pcct_ray.errors import PcctError

QUESTION = "Overall, how was your stay?"


def body(*cells):
    """A row for each review, which stands where the cells have None. A 0 becomes the row's number."""
    return [[text if cell is None else cell or n for cell in cells] for n, text in enumerate(REVIEWS)]


GRID = ["Respondent ID", "Rate these", "", "", "", "", "", QUESTION]
IMPORT_IDS = ['{"ImportId":"startDate"}', '{"ImportId":"progress"}', '{"ImportId":"QID2_TEXT"}']
TABLES = {
    "index": [["", "stay"], *body(0, None)],
    "index of words": [["", "stay"], *body("north", None)],
    "two indexes": [["", "", "review"], *body("north", 0, None)],
    "numbered columns": [["", 0], *body(0, None)],
    "numbered columns without an index": [[0, 1], *body(4, None)],
    "title over an index": [["Guests of May"], ["", "review"], *body(0, None)],
    "years as columns": [["review", 2023, 2024], *body(None, 4, 5)],
    "numbered questions": [["Q101", "Q102"], *body(4, None)],
    "facts": [["Survey", "Spring"], ["Responses", 6], ["id", "site", "stay"], *body(0, "north", None)],
    "padded facts": [["Type", "Reviews", ""], ["Count", 6, ""], [], ["id", "site", "stay"], *body(0, "n", None)],
    "facts over two columns": [["Survey", "Spring"], ["By", "Desk"], [], ["id", "stay"], *body(0, None)],
    "facts with no gap": [["Survey", "Spring"], ["id", "review"], *body(0, None)],
    "many facts": [*[[f"Filter {n}", "all"] for n in "abcdefghij"], [], ["id", "n", "stay"], *body(0, 3, None)],
    "wide facts": [["From", "May", "to", "June"], [], ["id", "n", "review"], *body(0, 3, None)],
    "title over one column": [["Guests of May"], ["Review"], *body(None)],
    "title over a column of comments": [["Guests of May"], ["Comment"], *body(None)],
    "title over a name in lower case": [["Guests of May"], ["comment"], *body(None)],
    "title that could be a name": [["Customer feedback"], ["Comments"], *body(None)],
    "title that addresses the reader": [["Your survey results"], ["Comment"], *body(None)],
    "title over a question": [["Spring survey"], [QUESTION], *body(None)],
    "facts over one column": [["Guests of May"], ["Source: the desk"], ["Review"], *body(None)],
    "question": [[QUESTION], *body(None)],
    "request": [["Tell us about your stay with us"], *body(None)],
    "sentence as a name": [["id", "Please describe your stay."], *body(0, None)],
    "qualtrics": [
        ["StartDate", "Progress", "Q2"],
        ["Start Date", "Progress", QUESTION],
        IMPORT_IDS,
        *body("2025-01-02 10:00:00", 100, None),
    ],
    "qualtrics with two rows": [
        ["StartDate", "Progress", "Q2"],
        ["Start Date", "Progress", QUESTION],
        *body("2025-01-02 10:00:00", 100, None),
    ],
    "old qualtrics": [["V1", "V8", "V10", "Q2"], ["ID", "Start", "Done", QUESTION], *body(0, "1/2/2025", 1, None)],
    "surveymonkey": [["Respondent ID", QUESTION], ["", "Open-Ended Response"], *body(0, None)],
    "surveymonkey grid": [GRID, ["", *"ABCDEF", "Open-Ended Response"], *body(0, 1, 2, 3, 4, 5, 1, None)],
    "merged cells": [GRID, ["", *"ABCDEF", ""], *body(0, 1, 2, 3, 4, 5, 1, None)],
}


@pytest.mark.parametrize("ending", ["csv", "tsv", "xlsx"])
@pytest.mark.parametrize("kind", TABLES)
def test_every_record_and_no_header_is_read(tmp_path, kind, ending):
    rows = TABLES[kind]
    content = as_xlsx({"A": rows}) if ending == "xlsx" else as_csv(rows, "," if ending == "csv" else "\t")
    assert texts(save(tmp_path / f"in.{ending}", content)) == REVIEWS


@pytest.mark.parametrize("kind", ["qualtrics", "surveymonkey", "surveymonkey grid", "merged cells"])
def test_a_survey_question_names_its_column(tmp_path, kind):
    assert texts(save(tmp_path / "in.csv", as_csv(TABLES[kind])), QUESTION) == REVIEWS


def test_either_header_names_a_column(tmp_path):
    grid = save(tmp_path / "grid.csv", as_csv(TABLES["surveymonkey grid"]))
    assert records(grid, keep=["B", "Rate these - C"])[0].kept == {"B": "2", "Rate these - C": "3"}
    qualtrics = save(tmp_path / "qualtrics.csv", as_csv(TABLES["qualtrics"]))
    assert texts(qualtrics, "Q2") == texts(qualtrics, QUESTION, header_row=2) == REVIEWS


@pytest.mark.parametrize("cells", [(None,), (5, None), ("2025-01-02", None, "north"), ("happy", None), (None, 2024)])
def test_a_missing_header_costs_no_record(tmp_path, cells):
    path = save(tmp_path / "in.csv", as_csv(body(*cells)))
    with pytest.raises(PcctError, match=r"--no-header .* --header-row"):
        opened(path)
    assert texts(path, no_header=True) == REVIEWS
    assert texts(path, f"column_{cells.index(None) + 1}", no_header=True) == REVIEWS
    assert texts(path, header_row=1) == REVIEWS[1:]


def test_years_above_numbers_could_be_a_record(tmp_path):
    path = save(tmp_path / "in.csv", as_csv([["stay", 2023, 2024], *body(None, 4, 5)]))
    with pytest.raises(PcctError, match="--header-row"):
        opened(path)
    assert texts(path, header_row=1) == texts(path, "stay") == REVIEWS


@pytest.mark.parametrize("header", ["review\n", "Guest remarks\n", ""])
def test_the_commas_of_one_unquoted_column_are_punctuation(tmp_path, header):
    lines = ["small, dark room", "kind staff, good tea, no lift", "loud bar, thin walls", "fine"]
    assert texts(save(tmp_path / "in.csv", header + "\n".join(lines)), no_header=not header) == lines


@pytest.mark.parametrize(
    "rows",
    [
        [["Any thoughts"], ["Fine"], ["no comment"], *body(None)],
        [["stars", "stay"], ["", "Fine"], *body(4, None)],
        [["stars", "stay"], [4, "Fine"], [], ["none", "ok"], *body(4, None)],
        [["stars", "day", "stay"], ["n/a", "unknown", "Fine"], *body(4, "2025-01-02", None)],
        [["name", "stay"], ["Ann", "no comment"], *body("Bo", None)],
        [["stars", "stay"], [], ["none", "ok"], [], [4, REVIEWS[0]], [], [5, REVIEWS[1]]],
        [["name", "stay"], ["", "Response"], *body("Bo", None)],
        [["What did you think?"], ["comment"], *body(None)],
        [["Anything else"], ["Comment"], *body(None)],
        [["Thoughts"], ["feedback"], *body(None)],
        [["Guest notes"], ["Fine"], ["comment"], *body(None)],
        [["Guest notes"], ["comment"], *body(None)],
        [["name", "stay"], ["Ann", "Comment"], *body("Bo", None)],
        [["site", "stay"], ["south", "comment"], *body("north", None)],
        [["site", "stay"], ["south", "Comment"], *body("north", None)],
        [["site", "stay"], ["north", "feedback"], *body("north", None)],
        [["Survey comments"], ["comment"], *body(None)],
        [["n", "stay"], ["", "comment"], *body(4, None)],
        [["n", "stay"], ["NA", "Comment"], *body(4, None)],
        [["name", "site", "review"], ["Ann", "north", "Fine"], [], ["Bo", "south", "Why?"], *body("Cy", "east", None)],
        [["kind", "stay"], ["comment", "Fine"], *body("praise", None)],
    ],
)
def test_an_odd_first_record_is_not_taken_for_a_header(tmp_path, rows):
    assert texts(save(tmp_path / "in.csv", as_csv(rows))) == [row[-1] for row in rows[1:] if row]


@pytest.mark.parametrize(("name", "separator"), [("in.csv", ","), ("in.tsv", "\t"), ("in.txt", " ")])
@pytest.mark.parametrize("row_names", ["123456", ["Ann", "Bo", "Cy", "Di", "Ed", "Flo"]])
def test_the_row_names_of_r_are_a_column_without_a_name(tmp_path, name, separator, row_names):
    rows = [['"stay"', '"stars"'], *([f'"{n}"', f'"{t}"', "4"] for n, t in zip(row_names, REVIEWS, strict=True))]
    found = records(save(tmp_path / name, "\n".join(map(separator.join, rows))), keep=["stars"])
    assert [(record.text, record.kept["stars"]) for record in found] == [(text, "4") for text in REVIEWS]


def test_row_names_beside_one_column(tmp_path):
    assert texts(save(tmp_path / "in.csv", as_csv([["x"], *body(0, None)])), "x") == REVIEWS


def test_a_separator_at_the_end_of_each_row_shifts_no_column(tmp_path):
    rows = [["id", "stay"], *([*row, ""] for row in body(0, None))]
    assert texts(save(tmp_path / "in.csv", as_csv(rows)), "stay") == REVIEWS


def test_every_header_row_of_a_concatenated_survey_is_blank(tmp_path):
    assert texts(save(tmp_path / "in.csv", as_csv(TABLES["qualtrics"] * 2))) == [*REVIEWS, "", "", "", *REVIEWS]


def test_the_header_row_is_counted_as_a_spreadsheet_shows_it(tmp_path):
    rows = [[], ["a", "b"], [], ["id", "stay"], *body(0, None)]
    for path in (save(tmp_path / "in.csv", as_csv(rows)), save(tmp_path / "in.xlsx", as_xlsx({"A": rows}))):
        assert texts(path, "stay", header_row=4) == REVIEWS
        for wrong in (0, 3, 10**12):
            with pytest.raises(PcctError, match="--header-row"):
                opened(path, header_row=wrong)


def test_a_txt_file_with_columns_is_a_table(tmp_path):
    rows = [["id", "stay"], *body(0, None)]
    tabs = save(tmp_path / "tabs.txt", as_csv(rows, "\t").encode("utf-16"))
    assert texts(tabs) == texts(tabs, "stay") == texts(save(tmp_path / "commas.txt", as_csv(rows)), "stay") == REVIEWS
    with pytest.raises(PcctError, match='no column "review"'):
        opened(tabs, "review")


def test_a_txt_file_without_a_header_stays_one_record_a_line(tmp_path):
    for lines in (REVIEWS, [f"{text}\t1" for text in REVIEWS], ["fine, text", "good, bad", "ok, then"]):
        assert texts(save(tmp_path / "in.txt", "\n".join(lines))) == lines


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("tail", [[], ["4"]])
def test_two_stray_quotes_swallow_no_row(tmp_path, separator, tail):
    lines = ['"Best bed, they said', "Kind staff", "Slow lift", 'The screen was 32"', "Good tea"]
    rows = [["id", "review", *tail], *([str(n), text, *tail] for n, text in enumerate(lines))]
    path = save(tmp_path / "in.csv", "".join(separator.join(row) + "\n" for row in rows))
    assert texts(path, "review") == lines


@pytest.mark.parametrize("text", ["Prices:\n4,50 for tea", "We were\n2, then\n3, then 4", "Good\nbad,ugly\nso,so"])
def test_a_text_of_several_lines_stays_whole(tmp_path, text):
    assert texts(save(tmp_path / "in.csv", as_csv([["id", "review"], [1, text]]))) == [text]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([[], ["Guests of May"], ["Exported", "2025-01-02"], ["By", "Desk"]]), max_size=4),
    st.permutations([("id", 0), ("Review", None), ("site", "north"), ("day", "2025-01-02")]),
    st.sampled_from(",;\t|"),
    st.booleans(),
)
def test_what_stands_above_the_header_changes_nothing(tmp_path_factory, titles, columns, separator, padded):
    names, cells = zip(*columns, strict=True)
    rows = [*([*row, "", "", "", ""][:4] if padded else row for row in titles), names, *body(*cells)]
    found = records(save(tmp_path_factory.mktemp("titles") / "in.csv", as_csv(rows, separator)), keep=["id"])
    assert [(record.kept["id"], record.text) for record in found] == [(str(n), t) for n, t in enumerate(REVIEWS)]
