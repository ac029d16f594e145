"""Exports that overlap, files that grow, and the people who only wrote the same."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from finished import labelled_files, preferred
from simulated import summary_rows

from pcct_ray.analysis.counted import counted_records
from pcct_ray.analysis.options import FindingsOptions
from pcct_ray.cli.main import main
from pcct_ray.corpus.records import open_corpus
from pcct_ray.corpus.text.masking import masked
from pcct_ray.errors import PcctError
from pcct_ray.pipelines.categories.new_files import describe_inputs, find_new_files
from pcct_ray.pipelines.categories.new_rows import find_new_rows
from pcct_ray.pipelines.categories.themes import sample_counted
from pcct_ray.preference.ranking import count_preferences
from pcct_ray.runs.finished import open_finished_run

STOCK = ["Good", "Good", "Nice", "Too cold", ""]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def reviews(count=600, seed=0):
    """Three months in order. Half of the texts are stock answers, of which a day has several."""
    random = np.random.default_rng(seed)
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.sort(random.integers(0, 91 * 86400, count)), "s")
    own = [f"The soup was {random.choice(['cold', 'fine'])} on visit {seed}-{row}." for row in range(count)]
    return pd.DataFrame(
        {
            "reviewId": random.permutation(count) + 1000 * seed,
            "time": times.astype(str),
            "day": times.strftime("%d %b %Y"),
            "month": times.month,
            "product_id": random.integers(2, size=count),
            "text": np.where(random.random(count) < 0.5, random.choice(STOCK, count), own),
        }
    )


def saved(files, **how):
    for name, frame in files.items():
        frame.to_csv(name, **{"index": False} | how)
    return list(files)


def counted(files, *flags, keep=(), **how):
    """Return how many records the findings count."""
    shutil.rmtree("out", ignore_errors=True)
    assert main(["report", labelled_files(Path("out"), saved(files, **how), keep), *flags]) == 0
    return int(summary_rows(Path("out"), "categories")[0]["records"])


def filled(frame):
    return (frame["text"] != "").sum()


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("evidence", ["reviewId", "time", "day"])
def test_exports_that_overlap_give_the_summary_of_their_union(evidence, shuffled):
    union = reviews()[[evidence, "month", "product_id", "text"]]
    if shuffled:
        union = union.sample(frac=1, random_state=0)
    exports = {"a.csv": union[union["month"] < 3], "b.csv": union[union["month"] > 1].iloc[::-1, ::-1]}
    found = []
    for files in ({"all.csv": union}, exports):
        assert counted(files, "--group-by", "month", keep=["month"]) == filled(union)
        with counted_records(open_finished_run("out"), FindingsOptions()) as records:
            for_themes = sample_counted(records, 0, masked).drop_columns(["source", "row"])
        found.append((summary_rows(Path("out"), "groups"), for_themes))
    assert found[0] == found[1]


def test_without_an_id_or_a_date_the_order_of_the_rows_shows_the_overlap():
    union = reviews()[["product_id", "text"]]
    assert counted({"a.csv": union[:400], "b.csv": union[200:]}) == filled(union)
    assert counted({"a.csv": union[:8], "a (1).csv": union[:8]}) == filled(union[:8])


def test_an_exports_row_numbers_and_format_make_no_difference():
    union = reviews()[["day", "product_id", "text"]]
    assert counted({"a.csv": union[:400], "b.csv": union[200:].reset_index(drop=True)}, index=True) == filled(union)
    union[200:].astype({"product_id": float}).to_parquet("b.parquet", index=False)
    assert main(["report", labelled_files(Path("mixed"), ["a.csv", "b.parquet"])]) == 0
    assert summary_rows(Path("mixed"), "categories")[0]["records"] == str(filled(union))


@pytest.mark.parametrize("evidence", ["reviewId", "time", "day"])
def test_exports_that_were_joined_into_one_file(evidence):
    union = reviews()[[evidence, "text"]]
    assert counted({"a.csv": pd.concat([union[:400], union[200:]])}) == filled(union)


@pytest.mark.parametrize("columns", [[], ["day"], ["product_id", "month"], ["day", "exported"]])
def test_people_who_wrote_the_same_all_count(columns):
    north, south = (reviews(seed=seed).assign(exported="2024-04-02 09:15:31")[[*columns, "text"]] for seed in (1, 2))
    assert counted({"north.csv": north, "south.csv": south}) == filled(north) + filled(south)


def test_stock_sentences_show_no_copy():
    frame = reviews()[["day"]].assign(text="The soup was cold and the waiter was slow.")
    assert counted({"a.csv": frame}) == len(frame)


def test_copies_are_told_and_can_be_counted_for_one_report(capsys):
    frame = pd.DataFrame({"id": [1, 2, 1], "text": ["Good", "Good", "Good"]})
    assert counted({"a.csv": frame}) == 2
    assert "1 of the rows are copies" in capsys.readouterr().out
    for flags, records in ((["--no-drop-duplicates"], "3"), ([], "2"), (["--drop-duplicates"], "1"), ([], "1")):
        assert main(["report", "out", *flags]) == 0
        assert summary_rows(Path("out"), "categories")[0]["records"] == records


def test_a_later_record_with_the_same_id_replaces_the_earlier():
    first = pd.DataFrame({"n": ["1", "2", "3", "4", "", ""], "text": ["Too cold", "Rather cold", "Ok", "", "Ok", "Ok"]})
    second = pd.DataFrame({"n": ["1.0", "2", "4"], "text": ["Fine now", "", "Nice"]})
    assert counted({"a.csv": first, "b.csv": second}, "--id-column", "n", keep=["n"]) == 5
    assert summary_rows(Path("out"), "categories")[0]["complaints"] == "0"
    page = Path("out/report.html").read_text()
    assert "2 were replaced" in page and "Too cold" not in page


def test_a_copy_has_no_vote_among_preferences():
    preferred(Path("out"), [("Ivy", "Elm", "a"), ("Ivy", "Oak", "a")] * 3, ["Ivy", "Elm", "Oak"], pairs_a_post=2)
    [part] = Path("out/preferences").iterdir()
    prints = [{"digest": digest, "is_unique": True, "is_dated": False} for digest in (7, 7, 8, 8, 7, 7)]
    pq.write_table(pq.read_table(part).append_column("fingerprint", [prints]), part)
    assert count_preferences(open_finished_run("out")).wins == {("Ivy", "Elm"): 2, ("Ivy", "Oak"): 2}


class TestAnAppend:
    def new(self, before, after, *, fingerprints=True):
        """Return the rows that an append of `after` would label, by the name that they get."""
        labelled_files(Path("out"), saved({"a.csv": before}))
        for part in () if fingerprints else Path("out").glob("*/*.parquet"):
            pq.write_table(pq.read_table(part).drop_columns("fingerprint"), part)
        rows = find_new_rows(open_corpus(saved({"a.csv": after}), "text"), open_finished_run("out"), has_ids=False)
        return {name: np.flatnonzero(~is_known).tolist() for name, is_known in rows.known.items()}

    @pytest.mark.parametrize("fingerprints", [True, False])
    @pytest.mark.parametrize("column", ["reviewId", "day", "product_id"])
    def test_of_a_file_that_grew_at_its_end_keeps_the_name(self, column, fingerprints):
        frame = reviews()[[column, "text"]]
        assert self.new(frame[:400], frame, fingerprints=fingerprints) == {"a.csv": list(range(400, 600))}

    @pytest.mark.parametrize("fingerprints", [True, False])
    @pytest.mark.parametrize("column", ["reviewId", "day", "product_id"])
    @pytest.mark.parametrize("rows", [slice(None, None, -1), slice(200, None)])
    def test_of_a_file_whose_rows_moved_gets_another(self, column, fingerprints, rows):
        frame = reviews()[[column, "text"]]
        found = self.new(frame[:400], frame[rows], fingerprints=fingerprints)
        assert (list(found), len(found["a.csv@2"])) == (["a.csv@2"], 200)

    @pytest.mark.parametrize("column", ["reviewId", "day", "product_id"])
    def test_of_next_months_file_takes_every_row(self, column):
        frame = reviews()[[column, "text"]]
        assert self.new(frame[:300], frame[300:]) == {"a.csv@2": list(range(300))}

    def test_of_a_file_whose_votes_changed_takes_only_the_new_rows(self):
        frame = reviews()[["reviewId", "text"]].assign(votes=0)
        assert self.new(frame[:400], frame.assign(votes=frame.index % 2)) == {"a.csv@2": list(range(400, 600))}

    def test_of_the_same_texts_in_other_rows_is_in_doubt(self):
        frame = reviews()[["text"]].assign(saved="May")
        with pytest.raises(PcctError, match="--id-column"):
            self.new(frame, frame.assign(saved="June"))

    def test_of_a_copy_has_nothing_to_label(self):
        labelled_files(Path("out"), saved({"a.csv": reviews()}))
        record = json.loads(Path("out/run.json").read_text()) | {
            "inputs": describe_inputs(open_corpus(["a.csv"])).model_dump()
        }
        Path("out/run.json").write_text(json.dumps(record))
        shutil.copy("a.csv", "a (1).csv")
        found = find_new_files(open_corpus(["a (1).csv"]), open_finished_run("out"))
        assert (found.corpus.tables, found.copies) == ([], ["a (1).csv"])
