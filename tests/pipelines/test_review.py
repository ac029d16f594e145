"""`pcct review` without its page, on a tiny student that a release trained."""

import json
import shutil
from contextlib import closing

import pandas as pd
import pyarrow.parquet as pq
import pytest
from conftest import ROOT

import pcct_ray
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.student.reading import StudentReader
from pcct_ray.cli.main import main
from pcct_ray.errors import PcctError
from pcct_ray.pipelines.categories import retrain
from pcct_ray.pipelines.categories.review import FolderReview
from pcct_ray.pipelines.config import ReviewConfig
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location

JOBS = ROOT / "tests/released-jobs"
APPLY = ["review", "out", "--apply", "--config", "tiny.toml", "--steps", "120"]


@pytest.fixture
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tiny.toml").write_text(f'embedders = ["{JOBS / "tiny-bert"}"]')
    return shutil.copytree(JOBS / "6b934d4/labels", tmp_path / "out")


def reviewing():
    return closing(FolderReview(ReviewConfig.from_flags({"folder": "out", "config": "tiny.toml"}), Progress()))


def labels_of(card):
    return {suggestion.category: suggestion.sentiment for suggestion in card.suggestions if suggestion.applies}


def accept_all(review, queue, **filters):
    cards = []
    while card := review.next_card(queue, **filters):
        review.answer(queue, card.key, labels_of(card))
        cards.append(card)
    return cards


def test_no_record_is_both_taught_and_checked_and_each_comes_once(out):
    segments = pcct_ray.results(out).segments()
    with reviewing() as review:
        first = review.next_card("teach")
        assert review.next_card("teach") == first
        record = " ".join(segments[segments["row"] == first.row]["text"])
        assert " ".join([first.before, first.text, first.after]).strip() == record

        checked = accept_all(review, "check")
        taught = accept_all(review, "teach")
        state = review.state()
    assert 15 < len(checked) < 45 and len(taught) > 50
    assert {card.row for card in checked}.isdisjoint(card.row for card in taught)
    assert len({card.row for card in checked}) == state.checked == len(checked)
    assert len({card.text for card in taught}) == state.taught == len(taught)
    assert (state.precision.rate, state.recall.rate) == (1, 1)
    assert state.precision.low < 1 and state.checks_to_halve > 0 and state.has_unapplied


def test_a_segment_is_offered_with_its_own_labels_however_long_its_record(out):
    manifest = json.loads((out / "model/pcct.json").read_text())
    (out / "model/pcct.json").write_text(json.dumps(manifest | {"discounts_long_records": True}))
    with reviewing() as review:
        cards = []
        while card := review.next_card("teach"):
            review.answer("teach", card.key, None)
            cards.append(card)
    assert any(card.before or card.after for card in cards)
    alone = pcct_ray.load(out).predict([card.text for card in cards])
    assert [set(labels_of(card)) for card in cards] == [set(row["categories"]) for row in alone]


def test_a_mistake_that_was_corrected_is_not_offered_again(out):
    with reviewing() as review:
        offered = []
        while card := review.next_card("teach", search="WINE"):
            assert "wine" in card.text
            offered.append("staff" in labels_of(card))
            review.answer("teach", card.key, {"staff": "negative"})
        assert len(offered) >= 5
        assert not offered[0] and offered[-1]


def test_undo_gives_the_card_back_as_it_was_answered(out):
    with reviewing() as review:
        for queue in ("teach", "check"):
            card = review.next_card(queue)
            answer_id = review.answer(queue, card.key, {"staff": "neutral"})
            assert review.next_card(queue).key != card.key
            undone = review.undo(answer_id)
            assert (undone.key, labels_of(undone)) == (card.key, {"staff": "neutral"})
            assert review.next_card(queue) == card
        assert not review.state().has_unapplied


def test_what_the_page_did_not_offer_is_refused(out):
    with reviewing() as review:
        card = review.next_card("teach")
        with pytest.raises(PcctError, match="not asked about"):
            review.answer("check", card.key, {})
        with pytest.raises(PcctError, match='no category "wifi"'):
            review.answer("teach", card.key, {"wifi": "negative"})
        with pytest.raises(PcctError, match='no category "wifi"'):
            review.next_card("teach", category="wifi")
        with pytest.raises(PcctError, match="300 characters"):
            review.describe("food", "x" * 301)
    assert not (out / "answers").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("nowhere", "holds no labels"),
        ("out --apply", "no answers to apply"),
        ("out --examples a.csv", "Add --apply"),
        ("out --port 70000", "from 0 to 65535"),
    ],
)
def test_a_mistake_gets_one_line(out, flags, message, capsys):
    assert main(["review", *flags.split()]) == 2
    assert message in capsys.readouterr().err


def test_answers_are_applied_whole_and_outlast_every_later_job(out, local_ray, tiny, monkeypatch, capsys):
    before = pcct_ray.results(out).segments()
    is_about_wine = before["text"].str.contains("wine")
    with reviewing() as review:
        for _ in range(6):
            review.answer("teach", review.next_card("teach", search="wine").key, {"staff": "negative"})
        checked = review.next_card("check")
        review.answer("check", checked.key, {"food": "mixed"})
        review.describe("staff", "the wine waiter")
    pd.DataFrame({"text": ["We came on Saturday."], "categories": ["price"]}).to_csv("more.csv")

    with monkeypatch.context() as failing:
        failing.setattr(retrain, "plan_retraining", lambda *_: 1 / 0)
        assert main([*APPLY, "--examples", "more.csv"]) == 2
    assert pcct_ray.results(out).segments()["scores"].equals(before["scores"])
    capsys.readouterr()

    assert main(APPLY) == 0
    after = pcct_ray.results(out).segments()
    assert after[["row", "segment", "text", "input_date"]].equals(before[["row", "segment", "text", "input_date"]])
    has_staff = [labels["categories"].map(lambda names: "staff" in names) for labels in (before, after)]
    assert has_staff[1][is_about_wine].mean() > 0.8 > 0.2 > has_staff[0][is_about_wine].mean()
    assert (before["category"] == after["category"])[~is_about_wine & before["category"].notna()].mean() > 0.7
    assert set(after[after["text"] == "We came on Saturday."]["category"]) == {"price"}
    rows_with_staff = [set(before["row"][has]) for has in has_staff]
    gained, lost = len(rows_with_staff[1] - rows_with_staff[0]), len(rows_with_staff[0] - rows_with_staff[1])
    printed = capsys.readouterr().out
    assert "learned 7 answers" in printed
    assert ["staff", str(gained), str(lost)] in [line.split() for line in printed.splitlines()]
    manifest = json.loads((out / "model/pcct.json").read_text())
    assert len(manifest["reviewed"]) == 7 and manifest["categories"][1]["description"] == "the wine waiter"
    # What the next answers correct is the network's own view, and not its memory of the earlier ones.
    reader = StudentReader(Location.parse(out / "model"), Settings(embedders=(str(JOBS / "tiny-bert"),)))
    assert reader.read(["We came on Saturday."]).labels.applies.max() < 1

    assert main([*APPLY, "--examples", "more.csv"]) == 0
    assert "nothing new to learn" in capsys.readouterr().out
    stored = {file: file.read_bytes() for file in (out / "answers/_person").iterdir()}
    assert len(stored) == 9

    pd.DataFrame({"review": ["The wine was late."], "restaurant": "A", "date": "2025-06-01", "rating": 2}).to_csv(
        "b.csv"
    )
    assert main(["label", "b.csv", "--append", "--output", "out", "--config", "tiny.toml", "--no-themes"]) == 0
    with reviewing() as review:
        assert (review.state().taught, review.state().checked, review.state().has_unapplied) == (7, 1, False)

        options = tiny | {"steps": 2, "teacher_budget": 10, "themes": False, "overwrite": True}
        pcct_ray.run(JOBS / "reviews.csv", ["food", "service", "price"], output=out, **options)
        assert {file: file.read_bytes() for file in (out / "answers/_person").iterdir()} == stored
        assert set(pq.read_table(out / "answers")["teacher"].to_pylist()) == {"small"}
        record = json.loads((out / "run.json").read_text())
        assert record["review"]["answers"] == 7
        assert any('Your answers give "staff"' in warning for warning in record["warnings"])

        assert review.state().lost_names == {"staff": 6}
        review.rename("staff", "service")
        state = review.state()
        assert [category.taught for category in state.categories] == [0, 6, 1]
        assert (state.checked, state.has_unapplied) == (1, True)
