"""What the review page shows, and what it may ask of a review."""

from typing import Literal, Protocol

from pydantic import BaseModel

from pcct_ray.corpus.labels.answers import Labels, Queue


class Suggestion(BaseModel):
    """What the model makes of one category in one text."""

    category: str
    applies: bool
    sentiment: str
    """The sentiment that the category has, or would have if the person turned it on."""
    evidence: list[tuple[int, int]]
    """Where the words that carry it start and end in the card's `text`, in code points."""


class Card(BaseModel):
    """A text to answer: a segment between the rest of its record, or a whole record to check."""

    queue: Queue
    key: str
    source: str
    row: int
    before: str
    text: str
    after: str
    suggestions: list[Suggestion]
    """One for each category, the likeliest first."""


class Measure(BaseModel):
    """A share of `count` records, with its 95% interval."""

    count: int
    rate: float
    low: float
    high: float


class CategoryState(BaseModel):
    name: str
    description: str
    taught: int
    """How many taught texts have it."""
    precision: Measure | None
    recall: Measure | None


class ApplyState(BaseModel):
    status: Literal["idle", "running", "done", "failed"]
    lines: list[str]
    """What the command has printed: its stages, and at the end what changed or what went wrong."""


class ReviewState(BaseModel):
    title: str
    categories: list[CategoryState]
    """In the user's order."""
    closed: bool
    """Whether a segment has exactly one category."""
    taught: int
    checked: int
    has_unapplied: bool
    """Whether the results lack something that the person has said."""
    precision: Measure | None
    recall: Measure | None
    """These two are over all the categories."""
    checks_to_halve: int | None
    """How many more checked records would halve the intervals."""
    lost_names: dict[str, int]
    """Names that stored answers give but that are no category now, with the number of those answers."""
    apply: ApplyState


class Review(Protocol):
    """One folder's review. Any thread may call it, and a PcctError says why it refuses."""

    def state(self) -> ReviewState: ...

    def next_card(self, queue: Queue, category: str | None = None, search: str | None = None) -> Card | None:
        """Return the text to answer next, or None if there is none left. Asking changes nothing.

        Args:
            queue: Whether to teach or to check.
            category: Ask only what would help this category. The queue `check` ignores it.
            search: Ask only about texts that have these words. The queue `check` ignores it.
        """

    def answer(self, queue: Queue, key: str, labels: Labels | None) -> str:
        """Store a card's labels, or with None that it was skipped. Return an id for `undo`, once it is on disk."""

    def undo(self, answer_id: str) -> Card:
        """Take an answer back, and return its card with the person's labels filled in."""

    def describe(self, category: str, description: str) -> None: ...

    def rename(self, old: str, new: str) -> None:
        """Count the answers about one of `lost_names` for a category."""

    def start_apply(self) -> None:
        """Start training, labelling and renewing the findings, unless that is running. `state` shows its progress."""

    def report_page(self) -> bytes:
        """Return the folder's report.html."""
