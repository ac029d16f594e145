import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pcct_ray.corpus.cells import joined_text
from pcct_ray.corpus.records import Record, record_table
from pcct_ray.corpus.text.cleaning import clean_text
from pcct_ray.corpus.text.segments import segment_table, sentence_spans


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


@pytest.mark.parametrize(
    ("joint", "sentences"),
    [
        ("\n", ["1. The bed was hard.", "2. No lift", "10) Thin walls"]),
        ("\r\n", ["Three things:", "a) the bed", "b) the lift"]),
        (" ", ["Two faults:", "1. The bed was hard.", "2. The lift broke."]),
        (" ", ["1) hard bed", "2) no lift"]),
        ("\n", ["hard bed", "no lift", "kind staff"]),
        (" ", ["Lovely pool 😍😍", "The bar was shut 👎🏽", "We left early."]),
        ("", ["Lovely pool❤️", "The bar was shut"]),
        (" ", ["Lovely pool! 🏊‍♀️", "the bar was shut. :(", "We left."]),
        (" ", ["✅ Warm pool", "✅ Kind staff"]),
        (" ", ["No hot water :( but fine.", "The bar was shut.", "The pool was warm :)", "We stayed."]),
        (" ", ['The 32" screen was dim.', "The bed was fine.", 'The 10" tablet froze.']),
        (" ", ['The 32" screen was "dim".', 'He said "room 12" twice.', "It was 6' wide.", "The door was 2' wide."]),
        (" ", ["It took < 5 minutes.", "The bed was fine.", "The bill was > 90 euros."]),
        (" ", ["It took approx. 5 minutes.", "We ❤️ Lisbon and the 🍕 I had.", "The Lumo™ Lamp broke."]),
        (" ", ["The old bar (floor 1) was shut.", "The new one (floor 2) was full."]),
        (" ", ["I gave it 1.", "My son gave it 2.", "Never again."]),
    ],
)
def test_lists_faces_and_marks(joint, sentences):
    text = joint.join(sentences)
    assert [text[start:end] for start, end in sentence_spans(text)] == sentences


def test_the_items_of_an_html_list_are_sentences():
    text = '<h3>Faults</h3><OL class="x">\n <li>hard bed</li>\n <li><b>no lift</b></li></OL><div>&nbsp;</div>'
    assert [clean_text(text[start:end]) for start, end in sentence_spans(text)] == ["Faults", "hard bed", "no lift"]


@given(
    st.text(st.sampled_from([*":2ab A.!?\"'()\n\r\t😀é。1"]) | st.characters(exclude_categories=["Cs"])).filter(
        str.strip
    )
)
def test_sentences_are_in_order_and_lose_only_spaces(text):
    spans = sentence_spans(text)
    edges = [edge for span in spans for edge in span]
    assert edges == sorted(edges)
    assert all(start < end for start, end in spans)
    assert "".join("".join(text[start:end] for start, end in spans).split()) == "".join(text.split())


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["kind staff and", "a short walk from the station,", "👎", "4/5", '"Fine', "no lift"])))
def test_the_end_of_a_column_is_the_end_of_a_segment(cells):
    cells = ["the team is friendly and the office is a short walk away", *cells]
    records = record_table([Record("a", 0, joined_text(cells))], pa.schema([]))
    assert segment_table(records, split=True)[0]["text"].to_pylist() == cells
    assert segment_table(records, split=False)[0]["text"].to_pylist() == ["\n".join(cells)]


def test_every_record_gives_segments_or_a_reason():
    records = [Record("a", 0, "One. Two.", {"id": "007"}), Record("a", 1, " "), Record("a", 2, None, error="torn")]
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
