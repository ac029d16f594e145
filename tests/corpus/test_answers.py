"""A person's stored answers."""

import time

import pytest

from pcct_ray.corpus.labels.answers import Answer, Description, Examples, PersonsAnswers, Rename
from pcct_ray.errors import PcctError
from pcct_ray.runs.storage import Location

NAMES = ["food", "staff"]


@pytest.fixture
def opened(tmp_path):
    return lambda names=NAMES: PersonsAnswers(Location.parse(tmp_path), names)


def answer(text, labels, queue="teach"):
    return Answer(queue=queue, key=text, text=text, labels=labels, offered=NAMES)


def taught(answers):
    return {answer.text: answer.labels for answer in answers.feedback().answers}


def test_the_later_answer_counts_until_it_is_withdrawn_even_if_the_clock_went_back(opened, monkeypatch):
    opened().add(answer("soup", {"food": "positive"}))
    monkeypatch.setattr(time, "time_ns", lambda: 5)
    later = opened().add(answer("soup", {}))
    assert taught(opened()) == {"soup": {}}
    opened().withdraw(later)
    assert taught(opened()) == {"soup": {"food": "positive"}}
    with pytest.raises(PcctError, match="already been taken back"):
        opened().withdraw(later)


def test_two_servers_lose_nothing_and_a_skip_does_not_erase_an_answer(opened):
    first, second = opened(), opened()
    first.add(answer("soup", {"food": "positive"}))
    second.add(answer("waiter", {"staff": "negative"}))
    second.add(answer("soup", None))
    first.refresh()
    assert taught(first) == {"soup": {"food": "positive"}, "waiter": {"staff": "negative"}}


def test_checks_and_skips_are_never_feedback(opened):
    answers = opened()
    answers.add(answer("soup", {"food": "mixed"}, "check"))
    answers.add(answer("waiter", None))
    answers.add(answer("bill", None, "check"))
    assert answers.feedback().digest is None
    assert [checked.text for checked in answers.checked()] == ["soup"]


def test_answers_outlast_a_renamed_category_and_follow_it_once_it_is_named(opened):
    opened().add(Examples(answers=[answer("waiter", {"staff": "negative", "food": ""})]))
    opened().add(answer("soup", {"staff": "positive"}, "check"))
    opened().add(Description(category="staff", text="the waiters"))

    renamed = opened(["Food", "service"])
    assert renamed.lost_names() == {"staff": 2}
    assert taught(renamed) == {"waiter": {"Food": ""}}
    assert renamed.feedback().answers[0].offered == ["Food"]
    assert (renamed.checked(), renamed.feedback().descriptions) == ([], {})

    renamed.add(Rename(old="staff", new="service"))
    assert taught(renamed) == {"waiter": {"service": "negative", "Food": ""}}
    assert renamed.checked()[0].labels == {"service": "positive"}
    assert renamed.feedback().descriptions == {"service": "the waiters"}

    again = opened(["food", "people"])
    assert again.lost_names() == {"service": 2}
    again.add(Rename(old="service", new="people"))
    assert taught(again) == {"waiter": {"people": "negative", "food": ""}}
    assert taught(opened()) == {"waiter": {"staff": "negative", "food": ""}}


def test_a_half_written_answer_is_passed_over_and_a_damaged_one_is_named(opened, tmp_path):
    entry = opened().add(answer("soup", {}))
    (tmp_path / "answers/_person/.1-a.json.1234.partial").write_text("{")
    assert taught(opened()) == {"soup": {}}
    (tmp_path / f"answers/_person/{entry}.json").write_text("{")
    with pytest.raises(PcctError, match=f"{entry}.json is not an answer"):
        opened()
