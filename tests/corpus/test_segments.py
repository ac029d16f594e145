import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pcct_ray.corpus.records import Record, record_table
from pcct_ray.corpus.segments import segment_table, sentence_spans


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("Mr. Lee paid $3.50 for it. Good 😀 value!", ["Mr. Lee paid $3.50 for it.", "Good 😀 value!"]),
        ("Good food\nSlow service<br/>Nice view", ["Good food", "Slow service", "Nice view"]),
        ("The soup was\nvery cold.", ["The soup was\nvery cold."]),
        ("Lovely. :)\n4/5", ["Lovely. :)\n4/5"]),
        ("  !!! ", ["!!!"]),
        ("<br>", ["<br>"]),
    ],
)
def test_sentences(text, sentences):
    assert [text[start:end] for start, end in sentence_spans(text)] == sentences


@given(
    st.text(st.sampled_from([*"ab A.!?\"'()\n\r\t😀é。1"]) | st.characters(exclude_categories=["Cs"])).filter(str.strip)
)
def test_sentences_are_in_order_and_lose_only_spaces(text):
    spans = sentence_spans(text)
    edges = [edge for span in spans for edge in span]
    assert edges == sorted(edges)
    assert all(start < end for start, end in spans)
    assert "".join("".join(text[start:end] for start, end in spans).split()) == "".join(text.split())


def test_every_record_gives_segments_or_a_reason():
    records = [Record("a", 0, "One. Two.", {"id": "007"}), Record("a", 1, " "), Record("a", 2, None, fault="torn")]
    kept = pa.schema([("id", pa.string())])
    table, _ = segment_table(record_table(records, kept), split=True)
    assert table.select(["row", "segment", "text", "input_id", "reason"]).to_pydict() == {
        "row": [0, 0, 1, 2],
        "segment": [0, 1, 0, 0],
        "text": ["One.", "Two.", "", ""],
        "input_id": ["007", "007", None, None],
        "reason": [None, None, "blank", "unreadable: torn"],
    }
    assert segment_table(record_table(records[:1], kept), split=False)[0]["text"].to_pylist() == ["One. Two."]
