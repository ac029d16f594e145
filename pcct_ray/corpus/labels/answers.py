"""What a person has said on the review page. It lies in the output folder, where no job removes it.

Each entry is a file of its own, which is never rewritten. So two tabs or two servers cannot lose each other's.
"""

import hashlib
import os
import time
import uuid
from itertools import zip_longest
from typing import Annotated, Literal, Self, get_args

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from pcct_ray.corpus.labels.categories import canonical_name
from pcct_ray.corpus.labels.labelled import Labelled
from pcct_ray.errors import PcctError
from pcct_ray.runs.storage import Location

PERSON_FOLDER = "answers/_person"
"""Readers of Parquet pass over a name that begins with an underscore."""

Queue = Literal["teach", "check"]
Sentiment = Literal["negative", "neutral", "positive", "mixed", ""]
Labels = dict[str, Sentiment]
"""The categories that apply to a text, each with its sentiment, or with "" where none was given."""


class Answer(BaseModel):
    """A person's labels for a text. The student learns those of the queue `teach`, and never those of `check`."""

    kind: Literal["answer"] = "answer"
    queue: Queue
    key: str
    """Identifies the text that was taught, or the record that was checked."""
    text: str
    labels: Labels | None
    """None if the person skipped the text."""
    offered: list[str]
    """The categories that there were to choose from. The answer says nothing of any other."""

    @classmethod
    def from_labelled(cls, example: Labelled, key: str, offered: list[str]) -> Self:
        labels: Labels = {}
        for name, sentiment in zip_longest(example.categories, example.sentiments):
            labels[name] = sentiment if sentiment in get_args(Sentiment) else ""
        return cls(queue="teach", key=key, text=example.text, labels=labels, offered=offered)

    def as_labelled(self) -> Labelled:
        labels = self.labels or {}
        return Labelled(self.text, list(labels), list(labels.values()))


class Examples(BaseModel):
    """The rows of a file of examples, as answers to learn from."""

    kind: Literal["examples"] = "examples"
    answers: list[Answer]


class Description(BaseModel):
    kind: Literal["description"] = "description"
    category: str
    text: str


class Rename(BaseModel):
    """Says that the entries so far about the category `old` are about the one now called `new`."""

    kind: Literal["rename"] = "rename"
    old: str
    new: str


class Feedback(BaseModel):
    """All that a student can learn from a person."""

    answers: list[Answer] = []
    descriptions: dict[str, str] = {}

    @property
    def digest(self) -> str | None:
        """Tells this feedback from any other. It is None if there is nothing to learn."""
        if not self.answers and not self.descriptions:
            return None
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()


Entry = Answer | Examples | Description | Rename
_ENTRY: TypeAdapter[Entry] = TypeAdapter(Annotated[Entry, Field(discriminator="kind")])


class PersonsAnswers:
    """The entries of one output folder, in terms of the categories that it has now.

    Args:
        output: The output folder.
        names: Its categories.
    """

    def __init__(self, output: Location, names: list[str]) -> None:
        self.folder = output / PERSON_FOLDER
        self.names = names
        self._entries: dict[str, Entry] = {}
        self.refresh()

    def refresh(self) -> None:
        """Read the entries that are new on disk, and forget those that are gone."""
        ids = [file.name.removesuffix(".json") for file in self.folder.children() if file.name.endswith(".json")]
        known = self._entries
        self._entries = {id_: known.get(id_) or self._read(id_) for id_ in sorted(ids) if not id_.startswith(".")}

    def add(self, entry: Entry) -> str:
        """Put an entry on disk, after all the others even if the clock has gone back, and return its id."""
        latest = max((int(id_.partition("-")[0]) for id_ in self._entries), default=0)
        entry_id = f"{max(time.time_ns(), latest + 1):020}-{uuid.uuid4().hex[:8]}"
        self.folder.make_folder()
        self._file(entry_id).write_text(entry.model_dump_json(indent=2) + "\n")
        if not self.folder.scheme:
            _flush(self._file(entry_id))
            _flush(self.folder)
        self._entries[entry_id] = entry
        return entry_id

    def withdraw(self, entry_id: str) -> Answer:
        """Remove an answer and return it. Any earlier one about the same text counts again."""
        answer = self._entries.get(entry_id)
        if not isinstance(answer, Answer):
            raise PcctError("That answer has already been taken back.")
        self._file(entry_id).remove()
        del self._entries[entry_id]
        return answer

    def latest(self, queue: Queue) -> dict[str, Answer]:
        """Return the last answer about each key of a queue, the oldest first, without categories that are gone."""
        answers: dict[str, Answer] = {}
        for answer in self._renamed_answers():
            earlier = answers.get(answer.key)
            skips_an_answered_text = answer.labels is None and earlier and earlier.labels is not None
            if answer.queue == queue and not skips_an_answered_text:
                answers[answer.key] = _restricted(answer, self.names)
        return answers

    def feedback(self) -> Feedback:
        """Return what there is to learn from, which leaves out the checked records."""
        taught = [answer for answer in self.latest("teach").values() if answer.labels is not None and answer.offered]
        return Feedback(answers=taught, descriptions=self._descriptions())

    def checked(self) -> list[Answer]:
        """Return the checked records. One that was checked before a category was added cannot be used."""
        answers = self.latest("check").values()
        return [answer for answer in answers if answer.labels is not None and len(answer.offered) == len(self.names)]

    def lost_names(self) -> dict[str, int]:
        """Return each name that answers give but that is no category now, with the number of those answers."""
        counts: dict[str, int] = {}
        for answer in self._renamed_answers():
            for name in answer.labels or {}:
                if name not in self.names:
                    counts[name] = counts.get(name, 0) + 1
        return counts

    def _descriptions(self) -> dict[str, str]:
        """Return the last description that each category was given."""
        descriptions = {}
        for entry, spellings in self._with_spellings():
            if isinstance(entry, Description) and spellings.get(canonical_name(entry.category)) in self.names:
                descriptions[spellings[canonical_name(entry.category)]] = entry.text
        return descriptions

    def _renamed_answers(self) -> list[Answer]:
        answers = []
        for entry, spellings in self._with_spellings():
            if isinstance(entry, Answer):
                answers.append(_renamed(entry, spellings))
            elif isinstance(entry, Examples):
                answers += [_renamed(answer, spellings) for answer in entry.answers]
        return answers

    def _with_spellings(self) -> list[tuple[Entry, dict[str, str]]]:
        """Return each entry in order, with today's name for each canonical name that it may use."""
        spellings = {canonical_name(name): name for name in self.names}
        pairs = []
        for entry in reversed(self._entries.values()):
            if isinstance(entry, Rename) and canonical_name(entry.old) not in spellings:
                spellings = spellings | {canonical_name(entry.old): spellings.get(canonical_name(entry.new), entry.new)}
            pairs.append((entry, spellings))
        return pairs[::-1]

    def _file(self, entry_id: str) -> Location:
        return self.folder / f"{entry_id}.json"

    def _read(self, entry_id: str) -> Entry:
        file = self._file(entry_id)
        try:
            int(entry_id.partition("-")[0])
            return _ENTRY.validate_json(file.read_bytes())
        except (ValidationError, ValueError):
            raise PcctError(f"{file} is not an answer from the review page, or is damaged. Move it away.") from None


def _renamed(answer: Answer, spellings: dict[str, str]) -> Answer:
    if set(answer.offered).issubset(spellings.values()):
        return answer
    today = {name: spellings.get(canonical_name(name), name) for name in answer.offered}
    labels = answer.labels and {today[name]: sentiment for name, sentiment in answer.labels.items()}
    return answer.model_copy(update={"labels": labels, "offered": list(dict.fromkeys(today.values()))})


def _restricted(answer: Answer, names: list[str]) -> Answer:
    gone = set(answer.offered).difference(names)
    if not gone:
        return answer
    labels = answer.labels and {name: sentiment for name, sentiment in answer.labels.items() if name not in gone}
    return answer.model_copy(update={"labels": labels, "offered": [n for n in answer.offered if n not in gone]})


def _flush(location: Location) -> None:
    """Make a local file, or a folder's list of files, outlast a power cut."""
    descriptor = os.open(location.path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
