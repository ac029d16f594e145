"""Finished folders that have lost a part, or have a damaged one."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from finished import label_row, labelled, preferred

import pcct_ray
from pcct_ray.cli.main import main
from pcct_ray.runs.parts import Parts, part_name
from pcct_ray.runs.storage import Location

COMMANDS = [["export"], ["export", "--by", "record"], ["report"], ["evaluate", "--gold", "gold.csv"]]


@pytest.fixture
def parts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("gold.csv").write_text("text,categories\nGood soup.,food\n")
    labelled(Path("out"), [label_row(row, "Good soup.", {"food": "positive"}) for row in range(2, 8)])
    files = [Path("out/labels", part_name(0, number)) for number in range(3)]
    table = pq.read_table(files[0])
    for number, file in enumerate(files):
        pq.write_table(table.slice(2 * number, 2), file)
    record = json.loads(Path("out/run.json").read_text())
    Path("out/run.json").write_text(json.dumps(record | {"parts": {"labels": [file.name for file in files]}}))
    return files


@pytest.mark.parametrize("count", [1, 3, 4, 11])
def test_parts_that_are_read_ahead_come_in_order(count, tmp_path):
    stored = Parts.write(pa.table({"n": range(count), "other": range(count)}), Location.parse(tmp_path), 1)
    assert [table.to_pydict() for table in stored.prefetched(["n"])] == [{"n": [n]} for n in range(count)]


def test_the_footer_gives_the_schema_that_the_rows_have(parts):
    assert Parts.found_in(Location.parse("out/labels")).schema() == pq.read_table(parts[0]).schema


def refusal(command, capsys):
    assert main([command[0], "out", *command[1:]]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert not list(Path("out").glob("*.csv"))
    return line


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("number", range(3))
def test_a_missing_part_is_named(parts, number, command, capsys):
    parts[number].unlink()
    assert parts[number].name in refusal(command, capsys)


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("size", [0, 100, -3])
def test_a_truncated_part_is_named(parts, size, command, capsys):
    parts[1].write_bytes(parts[1].read_bytes()[:size])
    assert f"{parts[1].name} is damaged" in refusal(command, capsys)


def test_a_part_that_is_damaged_inside_is_named(parts, capsys):
    parts[1].write_bytes(b"PAR1" + b"\xff" * 200 + parts[1].read_bytes()[204:])
    assert parts[1].name in refusal(["export"], capsys)


def test_a_copy_of_a_part_is_named(parts, capsys):
    parts[0].with_name("copy.parquet").write_bytes(parts[0].read_bytes())
    assert "Move copy.parquet" in refusal(["report"], capsys)


@pytest.mark.parametrize("table", ["preferences", "rejected"])
def test_every_table_is_checked(tmp_path, table):
    folder = preferred(tmp_path, [("Go", "C", "a")], [])
    (tmp_path / table / part_name(0, 0)).unlink()
    with pytest.raises(pcct_ray.PcctError, match=f"{table} holds 0 rows"):
        pcct_ray.results(folder)
