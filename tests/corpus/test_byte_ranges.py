"""A file that is read in ranges gives the rows that it gives when it is read whole."""

import csv
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pcct_ray.corpus.files.sources import CannotCut
from pcct_ray.corpus.readers.byte_ranges import align_to_rows, cut_into_ranges
from pcct_ray.corpus.readers.formats import find_sources, read_rows

SIZE = 150_000
PIECES = ["good", "café", "a, b", 'a 5" pie', '"so" so', "x\ny", "\n\n", "1;2", "\t", " "]


def rows(seed, pieces=PIECES):
    draw = random.Random(seed)
    return [{"id": str(row), "text": " ".join(["it", *draw.choices(pieces, k=3)])} for row in range(25_000)]


def in_ranges(file):
    [source] = find_sources([str(file)], text_column="text").sources
    pieces = cut_into_ranges(source, SIZE)
    assert [row for piece in pieces for row in read_rows(align_to_rows(piece))] == list(read_rows(source))
    return len(pieces)


@pytest.mark.parametrize(
    ("encoding", "dialect"),
    [
        ("utf-8", {}),
        ("utf-8-sig", {"quoting": csv.QUOTE_ALL, "lineterminator": "\n"}),
        ("cp1252", {"delimiter": ";"}),
        ("utf-8", {"delimiter": "\t"}),
    ],
)
def test_csv_with_a_title_and_line_breaks_in_its_cells(encoding, dialect, tmp_path):
    with (tmp_path / "in.csv").open("w", encoding=encoding, newline="") as file:
        file.write("Reviews\n\n")
        csv.writer(file, **dialect).writerows([("id", "text"), *(row.values() for row in rows(len(encoding)))])
    assert in_ranges(tmp_path / "in.csv") > 1


def test_json_lines_with_nested_records_and_torn_lines(tmp_path):
    lines = [json.dumps({"reviews": [row] * (number % 3)}) for number, row in enumerate(rows(1))]
    lines[20_000] = lines[20_000][:9]
    (tmp_path / "in.jsonl").write_text("\n".join(lines))
    assert in_ranges(tmp_path / "in.jsonl") > 1


def test_lines_of_text(tmp_path):
    (tmp_path / "in.txt").write_text("\r\n".join(row["text"] for row in rows(2, PIECES[:7])), encoding="utf-8")
    assert in_ranges(tmp_path / "in.txt") > 1


def test_parquet_by_row_groups(tmp_path):
    pq.write_table(pa.Table.from_pylist(rows(3)), tmp_path / "in.parquet", row_group_size=3000, compression="none")
    assert in_ranges(tmp_path / "in.parquet") > 1


def test_utf_16_and_a_json_document_stay_whole(tmp_path):
    (tmp_path / "in.txt").write_text("\n".join(row["text"] for row in rows(4, PIECES[:3])), encoding="utf-16")
    (tmp_path / "in.json").write_text(json.dumps(rows(4), indent=1))
    assert in_ranges(tmp_path / "in.txt") == in_ranges(tmp_path / "in.json") == 1


def test_a_cut_inside_a_cell_is_noticed(tmp_path):
    lines = [f"{row},good food" for row in range(20_000)]
    (tmp_path / "in.csv").write_text("\n".join(["id,text", *lines, '1,"', *lines * 3, '"', *lines]))
    with pytest.raises(CannotCut):
        in_ranges(tmp_path / "in.csv")
