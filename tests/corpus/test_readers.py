import bz2
import csv
import gzip
import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pcct_ray.corpus.cells import joined_text
from pcct_ray.corpus.labels.labelled import read_labelled
from pcct_ray.corpus.labels.lists import read_list
from pcct_ray.corpus.records import MAX_CHARACTERS, open_corpus
from pcct_ray.errors import PcctError

ROWS = [
    ["007", 'The café was "lovely"; we stayed, and stayed.', "5"],
    ["008", "Cold soup.\nRude staff as well.", "1"],
    ["009", "", "3"],
    ["010", "Nice view over the old harbour", "4"],
]
HEADER = ["id", "Review", "stars"]
TEXTS = [row[1] for row in ROWS]


def delimited(rows=(HEADER, *ROWS), separator=",", end="\n"):
    out = io.StringIO()
    csv.writer(out, delimiter=separator, lineterminator=end).writerows(rows)
    return out.getvalue()


def objects():
    return [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def json_lines():
    return "".join(json.dumps(row) + "\n" for row in objects())


def parquet():
    out = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(objects()), out)
    return out.getvalue()


def workbook():
    book, out = openpyxl.Workbook(), io.BytesIO()
    for row in [["Reviews of May"], [], HEADER, *ROWS]:
        book.active.append(row)
    book.create_sheet("Empty")
    book.save(out)
    return out.getvalue()


def records(path, **options):
    corpus = open_corpus([str(path)], **options)
    return [record for table in corpus.tables for record in table.records(corpus.kept)]


SAVED = {
    "plain.csv": delimited().encode(),
    "semicolons.csv": delimited(separator=";").encode(),
    "hint.csv": ("sep=|\n" + delimited(separator="|")).encode(),
    "spaced.csv": b"id, Review, stars"
    + "".join(f'\n{a}, "{b.replace(chr(34), chr(34) * 2)}", {c}' for a, b, c in ROWS).encode(),
    "tabs.tsv": delimited(separator="\t").encode(),
    "bom.csv": delimited(end="\r\n").encode("utf-8-sig"),
    "cr.csv": delimited().replace("\n", "\r").encode(),
    "utf16.csv": delimited(separator="\t").encode("utf-16"),
    "windows.csv": delimited().encode("cp1252"),
    "title.csv": delimited([["Reviews of May"], [], HEADER, *ROWS]).encode(),
    "one-word-title.csv": delimited([["Export"], HEADER, *ROWS]).encode(),
    "padded-title.csv": delimited([["Reviews of May", "", ""], HEADER, *ROWS]).encode(),
    "gaps.csv": delimited([HEADER, ROWS[0], [], ["", "", ""], *ROWS[1:], []]).encode(),
    "ragged.csv": delimited([HEADER, [*ROWS[0], "", ""], ROWS[1][:2], *ROWS[2:]]).encode(),
    "packed.CSV.gz": gzip.compress(delimited().encode()),
    "packed.jsonl.bz2": bz2.compress(json_lines().encode()),
    "lines.jsonl": json_lines().replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "lines.json": json_lines().encode(),
    "array.json": json.dumps(objects(), indent=1).encode(),
    "table.parquet": parquet(),
    "table.parquet.gz": gzip.compress(parquet()),
    "book.xlsx": workbook(),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_reads_alike(name, tmp_path):
    (tmp_path / name).write_bytes(SAVED[name])
    found = records(tmp_path / name, keep=["ID"])
    assert [(record.row, record.text, record.kept["ID"]) for record in found] == [
        (position, row[1], row[0]) for position, row in enumerate(ROWS)
    ]
    assert [record.rejection for record in found] == [None, None, "blank", None]


cells = st.text(st.characters(exclude_categories=["Cs", "Cc"], include_characters='\n\t",;'), max_size=30)


@settings(derandomize=True, deadline=None)
@given(st.lists(cells, min_size=1, max_size=8), st.sampled_from(",;\t|"))
def test_any_text_survives_a_csv(tmp_path_factory, texts, separator):
    path = tmp_path_factory.mktemp("csv") / "any.csv"
    rows = [["id", "text"], *([str(number), text] for number, text in enumerate(texts))]
    path.write_bytes(delimited(rows, separator).encode())
    assert [record.text for record in records(path, text_column="text")] == [joined_text([text]) for text in texts]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(st.lists(st.sampled_from(['"so"', '5"', ", ", "\n", " bed ", ":\\ "]), max_size=5), max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from([{}, {"doublequote": False, "escapechar": "\\"}]),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
)
def test_quotes_are_doubled_or_escaped_by_a_backslash(tmp_path_factory, pieces, separator, dialect, quoting):
    texts = ["".join(['A "', *parts]) for parts in [[], *pieces]]
    out = io.StringIO()
    writer = csv.writer(out, delimiter=separator, lineterminator="\n", quoting=quoting, **dialect)
    writer.writerows([["id", "text", "stars"], *([number, text, 4] for number, text in enumerate(texts))])
    path = tmp_path_factory.mktemp("quotes") / "in.csv"
    path.write_text(out.getvalue())
    assert [record.text for record in records(path, text_column="text")] == texts


PLACEHOLDERS = ["NA", "N/A", " n/a ", "#N/A", "NULL", "None", "nan", "<NA>", "\\N", "#NAME?", "-", "-99", "[deleted]"]


@pytest.mark.parametrize("placeholder", [*PLACEHOLDERS, "[removed]", "```", "[ Removed by Reddit ]"])
def test_a_placeholder_is_blank_and_keeps_its_other_cells(placeholder, tmp_path):
    texts = [placeholder, "No", "NA beer was flat", "None of it worked", "Deleted", "!!!"]
    (tmp_path / "in.csv").write_text(delimited([["stars", "text"], *([4, text] for text in texts)]))
    found = records(tmp_path / "in.csv", keep=["stars"])
    assert [record.text for record in found] == ["", *texts[1:]]
    assert (found[0].rejection, found[0].kept) == ("blank", {"stars": "4"})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_repeated_header_of_a_concatenated_file_is_blank(encoding, tmp_path):
    (tmp_path / "in.csv").write_bytes(delimited().replace("id,", '"id",').encode(encoding) * 2)
    found = records(tmp_path / "in.csv", keep=["stars"])
    assert [record.text for record in found] == [*TEXTS, "", *TEXTS]
    assert (found[4].rejection, found[4].kept) == ("blank", {"stars": ""})


@given(st.binary(max_size=200), st.sampled_from(["x.csv", "x.jsonl", "x.txt", "x.parquet", "x.xlsx", "x.csv.gz"]))
def test_any_bytes_are_read_or_refused_in_words(tmp_path_factory, content, name):
    path = tmp_path_factory.mktemp("bytes") / name
    path.write_bytes(content)
    try:
        found = records(path)
    except PcctError as error:
        assert name in str(error)
    else:
        assert [record.row for record in found] == list(range(len(found)))


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.txt", "one, two\n\nthree\n", ["one, two", "", "three"]),
        (
            "a.csv",
            "text\nGood, but slow.\nFine, really.\nToo salty, sadly.\n",
            ["Good, but slow.", "Fine, really.", "Too salty, sadly."],
        ),
        ("a.csv", 'id,text\n1,"never closed\n2,next one\n3,"last, one"\n', ['"never closed', "next one", "last, one"]),
        ("a.tsv", 'id\ttext\n1\t"Great" food\n2\tan 8" pizza\n', ['"Great" food', 'an 8" pizza']),
        ("a.csv", 'id,text\n1,the \\"firm\\" bed\n2,"sad :\\"\n', ['the "firm" bed', "sad :\\"]),
        ("a.csv", 'id,text\n1,"a \\""b\\"" c"\n2,"in C:\\new"\n', ['a \\"b\\" c', "in C:\\new"]),
        ("a.csv", "id,text\n1,good one\n2,un, quoted\n3,fine too\n", ["good one", None, "fine too"]),
        (
            "a.jsonl",
            '{"text": "a b"}\n{broken\n{"text": null}\n{"text": "\\ud83d c"}\n',
            ["a b", None, None, "\ufffd c"],
        ),
    ],
)
def test_loose_files_lose_no_record(name, content, texts, tmp_path):
    (tmp_path / name).write_text(content)
    assert [record.text for record in records(tmp_path / name)] == texts


def test_an_overlong_record_is_rejected_alone(tmp_path):
    (tmp_path / "a.txt").write_text("fine\n" + "x" * (MAX_CHARACTERS + 1))
    assert [record.rejection for record in records(tmp_path / "a.txt")] == [None, "over 1,000,000 characters"]


def test_sources_are_named_below_their_common_folder(tmp_path):
    for name in ("may/a.txt", "june/a.txt", "june/.hidden.txt", "june/notes.md"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("text\n")
    for inputs in ([tmp_path], [tmp_path / "*/a.txt"], [tmp_path / "may", tmp_path, f"file://{tmp_path}/june"]):
        tables = open_corpus(list(map(str, inputs))).tables
        assert [table.source.name for table in tables] == ["june/a.txt", "may/a.txt"]


def test_two_possible_text_columns_are_listed(tmp_path):
    (tmp_path / "a.csv").write_text("pros,cons\nvery good food,very slow staff\n")
    with pytest.raises(PcctError, match='each of "pros" and "cons" could be the text'):
        open_corpus([str(tmp_path / "a.csv")])


def test_parquet_columns_keep_their_type(tmp_path):
    pq.write_table(pa.table({"text": ["good food"], "stars": pa.array([5], pa.int8())}), tmp_path / "a.parquet")
    assert open_corpus([str(tmp_path / "a.parquet")], keep=["stars"]).kept == pa.schema([("stars", pa.int8())])


def test_labels_are_read_as_people_write_them(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text(delimited([["Text", "Categories"], ["a", "Food; wait time"], ["b", ""], ["c", "['food']"]]))
    found = read_labelled(str(path), ["food", "wait_time"])
    assert [row.categories for row in found] == [["food", "wait_time"], [], ["food"]]
    with pytest.raises(PcctError, match=r'Row 0 of labels\.csv has the unknown category "wait time"'):
        read_labelled(str(path), ["food", "price"])


def test_an_empty_text_column_is_not_quietly_replaced_by_one_of_names(tmp_path):
    (tmp_path / "in.csv").write_text("shop,review\nThe Blue Door,\nOld Mill,\n")
    with pytest.raises(PcctError, match='"review" is empty'):
        open_corpus([str(tmp_path / "in.csv")])


def test_a_parquet_value_that_python_cannot_hold_costs_only_its_row(tmp_path):
    texts = pa.array([b"good food", b"bad \xff bytes", b"kind staff"]).view(pa.string())
    pq.write_table(pa.table({"text": texts}), tmp_path / "in.parquet")
    [table] = open_corpus([str(tmp_path / "in.parquet")]).tables
    assert [record.text or record.rejection[:10] for record in table.records()] == [
        "good food",
        "unreadable",
        "kind staff",
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.txt", "food\r\n\r\nwait time: queues, delays\r\n".encode("utf-16")),
        ("c.txt", b"- food\n- wait time: queues, delays"),
        ("c.txt", b"food\nwait time\tqueues, delays"),
        ("c.csv", b'\xef\xbb\xbfName;Description\nfood;\n;\nwait time;"queues, delays"\n'),
        ("c.csv", b"food\nwait time: queues, delays"),
        ("c.json", b'{"food": null, "wait time": "queues, delays"}'),
    ],
)
def test_a_list_of_names_reads_alike_however_it_was_saved(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    assert read_list(str(tmp_path / name), "list", ["name"]) == [("food", ""), ("wait time", "queues, delays")]


def test_a_sheet_of_notes_is_left_out_with_a_warning(tmp_path):
    book = openpyxl.Workbook()
    sheets = {"About": [["Info"], ["Exported in May"]], "A": [["id", "body"], [1, "The soup was cold again"]]}
    for name, rows in (sheets | {"B": [["Comment"], ["Kind staff"]]}).items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "in.xlsx")
    corpus = open_corpus([str(tmp_path / "in.xlsx")])
    assert [table.source.name for table in corpus.tables] == ["in.xlsx#A", "in.xlsx#B"]
    assert corpus.warnings == ['Skipped "in.xlsx#About": a sheet needs the text column of the others.']


def test_comments_and_trailing_commas_are_not_records(tmp_path):
    (tmp_path / "in.jsonl").write_text('# From the shop\n{"text": "a,}"},\n{"text": "b", }\n')
    assert [record.text for record in records(tmp_path / "in.jsonl")] == ["a,}", "b"]


def test_a_guess_that_holds_only_names_gets_a_warning(tmp_path):
    (tmp_path / "in.csv").write_text("id,shop\n1,Old Mill\n2,Ivy\n")
    assert "only a word or two" in open_corpus([str(tmp_path / "in.csv")]).warnings[0]
    assert not open_corpus([str(tmp_path / "in.csv")], "shop").warnings


def test_fingerprints_keep_the_values_that_output_folders_store(tmp_path):
    deep = "the end"
    for _ in range(15):
        deep = {"in": deep}
    rows = [
        {"id": "r1", "text": "Cold soup.", "day": "2025-01-02 00:00:00", "stars": 2.0, "note": None},
        {"text": "Kind staff.", "user": {"name": " Ann ", "tags": ["new"], "more": {}}, "deep": deep},
    ]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    [table] = open_corpus([str(tmp_path / "in.jsonl")], "text").tables
    assert [record.fingerprint for record in table.records(fingerprints=True)] == [
        (6353542074826461373, True, True),
        (8315684124674975224, True, False),
    ]
