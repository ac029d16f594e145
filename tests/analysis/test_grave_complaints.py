"""Choosing the complaints that a job rates for severity, and reading its ratings back."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from finished import label_row, labelled, labelled_files, with_severity
from simulated import FOOD, STAFF, summary_rows

import pcct_ray
from pcct_ray.analysis import record_batches
from pcct_ray.analysis.counted import counted_records
from pcct_ray.analysis.findings.grave_complaints import distinct_complaints, gravest_complaints
from pcct_ray.analysis.options import FindingsOptions
from pcct_ray.cli.main import main
from pcct_ray.runs.finished import open_finished_run

COMPLAINT = {FOOD: "negative"}


def counted(folder, **options):
    return counted_records(open_finished_run(str(folder)), FindingsOptions(**options))


def toned(row, text, felt, tone="neutral", segment=0):
    return label_row(row, text, felt, segment) | {"sentiment": tone}


def test_each_negative_text_is_a_candidate_once_unless_it_is_too_short_to_tell_of_anything(tmp_path):
    rows = [
        toned(0, "The soup made me very ill.", COMPLAINT),
        toned(0, "The soup was really lovely.", {FOOD: "positive"}, "positive", segment=1),
        toned(1, "The soup made me very ill.", COMPLAINT),
        toned(2, "Not safe", COMPLAINT, "negative"),
        toned(3, "Somebody took my wallet there.", {}, "negative"),
        toned(4, "Fine soup, but the waiter hit me.", {FOOD: "positive", STAFF: "negative"}),
        toned(5, "x" * 1000, COMPLAINT),
    ]
    with counted(labelled(tmp_path, rows)) as records:
        complaints = distinct_complaints(records, 10).to_pydict()
    assert complaints["row"] == [0, 3, 4, 5]
    assert complaints["text"][-1] == "x" * 400


def test_of_too_many_candidates_the_latest_stay(tmp_path, monkeypatch):
    monkeypatch.setattr(record_batches, "_MAX_BATCH_SEGMENTS", 7)
    rows = [toned(row, f"The soup was cold on day {row}.", COMPLAINT) for row in range(30)]
    with counted(labelled(tmp_path, rows)) as records:
        assert distinct_complaints(records, 10)["row"].to_pylist() == list(range(20, 30))


def test_a_model_without_sentiment_gives_no_candidates(tmp_path):
    labelled(tmp_path, [toned(0, "The soup made me very ill.", COMPLAINT)])
    [part] = (tmp_path / "labels").iterdir()
    table = pq.read_table(part)
    row = table.to_pylist()[0] | {"sentiment": None, "sentiments": None, "sentiment_scores": None}
    pq.write_table(pa.Table.from_pylist([row], table.schema), part)
    with counted(tmp_path) as records:
        assert len(distinct_complaints(records, 10)) == 0


def test_a_copy_of_a_grave_record_is_listed_only_if_copies_count(tmp_path):
    (tmp_path / "in.csv").write_text("id,text\n1,The cold fish made me ill.\n2,Fine.\n1,The cold fish made me ill.\n")
    folder = labelled_files(tmp_path / "out", [tmp_path / "in.csv"])
    with counted(folder) as records:
        assert gravest_complaints(records) is None
    with_severity(folder, [({"source": "in.csv", "row": row, "segment": 0}, "illness", 0.9) for row in (0, 2)])
    for drop_duplicates, rows in ((None, [0]), (False, [0, 2])):
        with counted(folder, drop_duplicates=drop_duplicates) as records:
            assert [complaint.row for complaint in gravest_complaints(records)] == rows


def test_the_table_has_each_records_gravest_segment_masked_and_the_gravest_first(tmp_path):
    rows = [
        label_row(0, "My bag was taken.", COMPLAINT),
        label_row(0, "=Then he hit me, so mail me@example.com.", COMPLAINT, segment=1),
        label_row(1, "The soup was cold.", COMPLAINT),
        label_row(2, "I woke up in hospital.", COMPLAINT) | {"source": "you@example.com/in.csv"},
    ]
    ratings = zip(rows, ["theft", "abuse", "injury", "injury"], [0.4, 0.7, 0.29, 0.9], strict=True)
    folder = with_severity(labelled(tmp_path, rows), ratings)
    assert main(["report", folder]) == 0
    expected = pd.DataFrame(
        [
            ["[email]/in.csv", 2, 0, "injury", 0.9, "I woke up in hospital."],
            ["in.csv", 0, 1, "abuse", 0.7, "=Then he hit me, so mail [email]."],
        ],
        columns=["source", "row", "segment", "harm", "severity", "text"],
    )
    pd.testing.assert_frame_equal(pcct_ray.results(folder).summary("gravest"), expected)
    assert summary_rows(tmp_path, "gravest")[1]["text"].startswith("'=")
    assert "@example.com" not in (tmp_path / "report.html").read_text()
    assert main(["report", folder, "--no-mask"]) == 0
    assert "me@example.com" in pcct_ray.results(folder).summary("gravest")["text"][1]
