import gzip
import io
import json
import pickle

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import fs
from saved_files import REVIEWS, as_csv, as_xlsx, as_zip, opened, records, save, texts

from pcct_ray.corpus.files import sources
from pcct_ray.corpus.files.listing import matching_files
from pcct_ray.corpus.readers import formats
from pcct_ray.corpus.records import open_corpus
from pcct_ray.errors import PcctError
from pcct_ray.runs.record import RunRecord
from pcct_ray.runs.storage import Location

ROWS = [["id", "review"], *enumerate(REVIEWS)]
CSV = as_csv(ROWS)


def names(corpus):
    return [table.source.name for table in corpus.tables]


def test_an_archive_is_read_as_a_folder_is(tmp_path):
    parquet = io.BytesIO()
    pq.write_table(pa.table({"review": REVIEWS}), parquet)
    members = {
        "a.csv": CSV,
        "b/site=north/b.parquet": parquet.getvalue(),
        "c.xlsx": as_xlsx({"May": ROWS}),
        "d.csv.gz": gzip.compress(CSV.encode()),
        "README.txt": "Exported for the spring survey.",
        "logo.png": b"\x89PNG",
        "__MACOSX/._a.csv": b"\0\5",
    }
    corpus = opened(save(tmp_path / "in.zip", as_zip(members)))
    assert names(corpus) == ["in.zip/a.csv", "in.zip/b/site=north/b.parquet", "in.zip/c.xlsx#May", "in.zip/d.csv.gz"]
    assert [warning.split('"')[1] for warning in corpus.warnings] == ["in.zip/README.txt", "in.zip/logo.png"]
    in_a_worker = pickle.loads(pickle.dumps(corpus.tables))
    assert [record.text for table in in_a_worker for record in table.records()] == REVIEWS * 4


def test_an_archive_beside_its_contents_doubles_nothing(tmp_path):
    save(tmp_path / "in.zip", as_zip({"a.csv": CSV}))
    assert names(opened(tmp_path)) == ["in.zip/a.csv"]
    save(tmp_path / "in/a.csv", CSV)
    assert names(opened(tmp_path)) == ["a.csv"]
    assert '"in.zip"' in opened(tmp_path).warnings[0]


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("in.zip", lambda content: as_zip({"a.csv": content})),
        ("in.xlsx", lambda content: as_zip({"xl/sharedStrings.xml": content})),
        ("in.csv.gz", gzip.compress),
        ("in.json.gz", lambda content: gzip.compress(b"[\n" + content.replace(b"aaaa", b"1,1\n"))),
        ("in.csv.gz", lambda content: gzip.compress(CSV.encode() * 100 + content.replace(b"a", b"\n"))),
        ("in.txt.zst", lambda content: sources.zstd.compress(content.replace(b"a", b"\n"))),
        ("in.parquet.gz", gzip.compress),
    ],
)
def test_a_bomb_is_refused(tmp_path, monkeypatch, name, pack):
    monkeypatch.setattr(sources, "MAX_UNCHECKED_BYTES", 1000)
    with pytest.raises(PcctError, match="unpacks to over 200 times"):
        opened(save(tmp_path / name, pack(b"a" * 500_000)))


def test_an_ods_sheet_is_read_unless_it_has_a_stray_far_cell(tmp_path):
    rows = ""
    for text in ["review", *REVIEWS]:
        cell = f'<table:table-cell office:value-type="string"><text:p>{text}</text:p></table:table-cell>'
        rows += f"<table:table-row>{cell}</table:table-row>"
    gap = '<table:table-row table:number-rows-repeated="1048500"><table:table-cell/></table:table-row>'
    members = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest></manifest:manifest>",
        "content.xml": f'<office:body><table:table table:name="May">{rows}{gap}</table:table></office:body>',
    }
    assert texts(save(tmp_path / "in.ods", as_zip(members))) == REVIEWS
    members["content.xml"] = members["content.xml"].replace(gap, gap + rows)
    with pytest.raises(PcctError, match="stray cell"):
        opened(save(tmp_path / "in.ods", as_zip(members)))


def with_far_cell(tmp_path, value):
    book = openpyxl.load_workbook(io.BytesIO(as_xlsx({"May": ROWS})))
    book["May"]["CQ1048576"].value = value
    book["May"]["CQ1048576"].number_format = "0.00"
    book.save(tmp_path / "in.xlsx")
    return tmp_path / "in.xlsx"


def test_a_stray_far_cell_is_named_and_a_formatted_one_is_harmless(tmp_path):
    with pytest.raises(PcctError, match=r"in\.xlsx reaches to column CQ and row 1048576"):
        opened(with_far_cell(tmp_path, "x"))
    assert texts(with_far_cell(tmp_path, None)) == REVIEWS


@pytest.mark.parametrize("pattern", ["", "**/*.csv"])
@pytest.mark.parametrize("output", ["out", "."])
def test_an_earlier_jobs_results_are_no_input(tmp_path, pattern, output):
    record = RunRecord.new({"command": "label"}, None).model_dump() | {"entries": ["labels", "summary/groups.csv"]}
    save(tmp_path / output / "run.json", json.dumps(record))
    for name in ("labels/part-0.parquet", "summary/groups.csv", "records.csv", "run.log"):
        save(tmp_path / output / name, CSV)
    with pytest.raises(PcctError, match="other than a job's results"):
        opened(tmp_path / pattern)
    save(tmp_path / "a.csv", CSV)
    corpus = opened(tmp_path / pattern)
    assert names(corpus) == ["a.csv"]
    assert ["earlier job" in warning for warning in corpus.warnings] == [True]
    assert texts(tmp_path / output / "records.csv") == REVIEWS


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.integers(0, 250), st.integers(1, 255))
def test_a_damaged_archive_is_read_whole_or_refused_in_words(tmp_path_factory, position, change):
    content = bytearray(as_zip({"a.csv": CSV}))
    content[-position] ^= change
    try:
        assert texts(save(tmp_path_factory.mktemp("zip") / "in.zip", bytes(content))) == REVIEWS
    except PcctError as error:
        assert "in.zip" in str(error)


def test_zstd_with_a_long_window(tmp_path):
    packer = sources.zstd.ZstdCompressor()
    frame = bytearray(packer.compress(CSV.encode()) + packer.flush())
    frame[5] = (31 - 10) << 3  # The frame's window descriptor, as `zstd --long=31` writes it.
    assert texts(save(tmp_path / "in.csv.zst", bytes(frame))) == REVIEWS
    with pytest.raises(PcctError, match="is whole"):
        texts(save(tmp_path / "in.csv.zst", bytes(frame[:-9])))


def test_partition_folders_are_columns(tmp_path):
    table = pa.table({"stay": REVIEWS[:2], "site": ["Old Bridge / Annex of the North", None], "year": [2025, 2025]})
    pq.write_to_dataset(table, tmp_path, partition_cols=["year", "site"])
    save(tmp_path / "_SUCCESS", "")
    assert {record.text: record.kept for record in records(tmp_path, keep=["site", "YEAR"])} == {
        REVIEWS[0]: {"site": "Old Bridge / Annex of the North", "YEAR": "2025"},
        REVIEWS[1]: {"site": None, "YEAR": "2025"},
    }
    assert not opened(tmp_path).warnings


@pytest.mark.parametrize(
    ("pattern", "found"),
    [("b/**/*.csv", ["b/a.csv", "b/x/a.csv", "b/x/y/a.csv"]), ("b/*/*.csv", ["b/x/a.csv"]), ("b/*.csv", ["b/a.csv"])],
)
def test_a_glob_matches_in_a_bucket_as_on_a_disk(tmp_path, pattern, found):
    for name in ("b/a.csv", "b/x/a.csv", "b/x/y/a.csv", "b/x/b/a.txt"):
        save(tmp_path / name, CSV)
    bucket = Location(fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem()), pattern, "s3")
    assert [file.path for file in matching_files(bucket)] == found
    assert len(opened(tmp_path / pattern).tables) == len(found)


def test_the_files_of_a_folder_that_are_not_read_are_named(tmp_path):
    for name, content in {"a.csv": CSV, "b.csv": "id,review\n", "about.txt": "From May.", "c.docx": "x"}.items():
        save(tmp_path / name, content)
    corpus = opened(tmp_path, "review")
    assert names(corpus) == ["a.csv"]
    assert sorted(warning.split('"')[1] for warning in corpus.warnings) == ["about.txt", "b.csv", "c.docx"]
    assert names(open_corpus([str(tmp_path), str(tmp_path / "about.txt")], "review")) == ["a.csv", "about.txt"]


def test_hidden_sheets_and_cover_pages_are_skipped(tmp_path):
    cover = [["These are the reviews of May."], ["Please do not edit them."]]
    corpus = opened(save(tmp_path / "in.xlsx", as_xlsx({"Cover": cover, "May": ROWS, "Old": ROWS}, hidden=["Old"])))
    assert names(corpus) == ["in.xlsx#May"]
    assert [warning.split('"')[1] for warning in corpus.warnings] == ["in.xlsx#Old", "in.xlsx#Cover"]


def test_a_workbook_is_not_opened_again_for_each_sheet(tmp_path):
    path = save(tmp_path / "in.xlsx", as_xlsx({f"Day {day}": ROWS for day in range(12)}))
    formats._open_workbook.cache_clear()
    assert texts(path) == REVIEWS * 12
    assert formats._open_workbook.cache_info().misses == 1


@pytest.mark.parametrize("name", ["", " "])
def test_an_empty_name_is_not_the_current_folder(tmp_path, monkeypatch, name):
    monkeypatch.chdir(save(tmp_path / "a.csv", CSV).parent)
    with pytest.raises(PcctError, match="name of an input is empty"):
        open_corpus([name])
