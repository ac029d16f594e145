import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from saved_files import REVIEWS, opened, records, save, texts

from pcct_ray.errors import PcctError

ROWS = [{"id": n, "text": text} for n, text in enumerate(REVIEWS)]
REPLY = "Thank you for writing to us, and we hope that you will give us the chance to do better next time. " * 2
PRODUCTS = [
    {"sku": "a1", "description": REPLY, "reviews": ROWS[:2]},
    {"sku": "b2", "description": "", "reviews": []},
    {"sku": "c3", "description": REPLY + "!", "reviews": ROWS[2:]},
]
DOCUMENTS = {
    "under a key": {"reviews": ROWS},
    "page": {"message": "The request was successful", "errors": [], "result": {"items": ROWS, "next": None}},
    "page with other lists": {"data": ROWS, "includes": {"users": [{"name": "Blue Fox", "description": REPLY}]}},
    "features": {"features": [{"geometry": {"coordinates": [1, 2]}, "properties": {"note": t}} for t in REVIEWS]},
    "edges": {"data": {"hotel": {"reviews": {"edges": [{"node": {"body": text}} for text in REVIEWS]}}}},
    "search hits": {"hits": {"total": 6, "hits": [{"_id": "x", "_source": row} for row in ROWS]}},
    "products": PRODUCTS,
    "products under a key": {"products": PRODUCTS},
    "keyed by identifier": {f"-k{row['id']}": row for row in ROWS},
    "keyed under a key": {"count": 6, "reviews": {f"r{row['id']}": row for row in ROWS}},
    "strings under a key": {"hotel": "Old Bridge", "reviews": REVIEWS},
    "lists as columns": {"id": list(range(6)), "stay": REVIEWS},
    "nested reply": [{"review": {"text": text}, "reply": {"text": REPLY}} for text in REVIEWS],
    "own replies": [row | {"replies": [{"text": REPLY}]} for row in ROWS],
    "own comments": [row | {"comments": [{"text": REPLY + str(row)}]} for row in ROWS],
    "own quotation": [row | {"original": {"text": REPLY + str(row)}} for row in ROWS],
    "ticket": [{"description": text, "satisfaction": {"comment": f"ok then {text[:5]}"}} for text in REVIEWS],
    "tags": [{"stay": text, "tags": [{"name": "weekend break for two"}]} for text in REVIEWS],
}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("kind", DOCUMENTS)
def test_the_records_are_found_wherever_they_are(tmp_path, kind, indent):
    assert texts(save(tmp_path / "in.json", json.dumps(DOCUMENTS[kind], indent=indent))) == REVIEWS


@pytest.mark.parametrize("index", [None, list("abcdef"), pd.date_range("2025-01-01", periods=6)])
@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "records"])
@pytest.mark.parametrize("columns", [["stay"], ["review", "stars"]])
def test_every_layout_of_pandas(tmp_path, orient, index, columns):
    frame = pd.DataFrame({"stay": REVIEWS, "review": REVIEWS, "stars": 4}, index=index)[columns]
    path = save(tmp_path / "in.json", frame.to_json(orient=orient, date_format="iso"))
    assert texts(path) == texts(path, columns[0]) == REVIEWS


@pytest.mark.parametrize(
    "content",
    [
        '{"reviews": [\n' + ",\n".join(map(json.dumps, ROWS)) + "\n]}",
        '{"total": 6,\n"reviews": ' + json.dumps(ROWS) + "}",
        "[\n" + "".join(json.dumps(row) + ", // checked\n" for row in ROWS) + "]",
        "".join(json.dumps({"message": "All is well here", "data": rows}) + "\n" for rows in (ROWS[:4], ROWS[4:])),
    ],
)
def test_pages_and_documents_typed_by_hand(tmp_path, content):
    assert texts(save(tmp_path / "in.json", content)) == REVIEWS


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(json.dumps(ROWS)),
        json.dumps(json.dumps({"reviews": ROWS}, indent=2)),
        json.dumps([json.dumps(row) for row in ROWS]),
        json.dumps({"status": 200, "body": json.dumps({"reviews": ROWS})}),
        json.dumps({"d": json.dumps(ROWS)}, indent=1),
        "\n".join(json.dumps(json.dumps(row)) for row in ROWS),
        "\n".join(json.dumps({"offset": 7, "message": json.dumps(row)}) for row in ROWS),
        "\n".join(json.dumps({"body": json.dumps({"payload": json.dumps(row)})}) for row in ROWS),
    ],
    ids=range(8),
)
def test_json_inside_a_json_string_is_read_as_json(tmp_path, content):
    path = save(tmp_path / "in.json", content)
    assert texts(path) == REVIEWS
    found = records(path, "text", ["id"])
    assert [(record.kept["id"], record.text) for record in found] == [(str(n), t) for n, t in enumerate(REVIEWS)]


def test_a_text_that_only_starts_like_json_stays_text(tmp_path):
    written = ['["Great" bed] but loud', "[1]", '{"oops} it broke']
    assert texts(save(tmp_path / "in.json", json.dumps([{"text": text} for text in written]))) == written


def test_a_broken_first_line_costs_only_itself(tmp_path):
    path = save(tmp_path / "in.jsonl", '{"id": 7, "tags": [\n' + "".join(json.dumps(row) + "\n" for row in ROWS))
    assert texts(path) == [None, *REVIEWS]


@pytest.mark.parametrize("column", ["text", "reviews.text"])
def test_a_record_keeps_the_fields_around_it(tmp_path, column):
    found = records(save(tmp_path / "in.json", json.dumps(PRODUCTS)), column, ["sku", "id"])
    assert [record.text for record in found] == REVIEWS
    assert [record.kept for record in found[1:3]] == [{"sku": "a1", "id": "1"}, {"sku": "c3", "id": "2"}]


def test_two_lists_of_texts_need_the_flag(tmp_path):
    path = save(tmp_path / "in.json", json.dumps({"may": ROWS[:2], "june": ROWS[2:]}))
    with pytest.raises(PcctError, match=r'"may\.text" and "june\.text" .* --text-column'):
        opened(path)
    assert texts(path, "june.text") == REVIEWS[2:]
    assert texts(path, "text") == REVIEWS


def test_dotted_paths_in_parquet_keep_their_type(tmp_path):
    rows = [{"post": {"title": "Stay", "body": text, "votes": {"up": 3}}} for text in REVIEWS]
    pq.write_table(pa.Table.from_pylist([*rows, {"post": None}]), tmp_path / "in.parquet")
    assert texts(tmp_path / "in.parquet") == [*REVIEWS, None]
    first = records(tmp_path / "in.parquet", "Post.Title,post.body", ["post.votes.up", "post.votes"])[0]
    assert (first.text, first.kept) == (f"Stay\u2029{REVIEWS[0]}", {"post.votes.up": 3, "post.votes": {"up": 3}})


def test_a_name_with_a_dot_wins_over_a_path(tmp_path):
    assert texts(save(tmp_path / "in.jsonl", '{"a": {"b": "path"}, "a.b": "name"}'), "a.b") == ["name"]


@pytest.mark.parametrize("opening", ["[", '{"a":'])
def test_endless_nesting_is_refused_in_words(tmp_path, opening):
    with pytest.raises(PcctError, match="nested too deeply"):
        opened(save(tmp_path / "in.json", opening * 100_000))


keys = st.sampled_from(["text", "reviews", "data", "columns", "0", "1", "a.b", "", "replies"])
values = st.recursive(
    st.sampled_from([None, 1, "", *REVIEWS[:2]]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=12,
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(values, st.sampled_from([None, "text", "data.text"]))
def test_any_json_is_read_or_refused_in_words(tmp_path_factory, value, column):
    try:
        found = records(save(tmp_path_factory.mktemp("json") / "any.json", json.dumps(value)), column)
    except PcctError as error:
        assert "any.json" in str(error)
    else:
        assert [record.row for record in found] == list(range(len(found)))
