"""run.json: what a job was asked to do, how far it got, and what it wrote."""

import json
import platform
from contextlib import suppress
from importlib import metadata
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from pcct_ray.errors import PcctError
from pcct_ray.runs.migrate import lift_record
from pcct_ray.runs.storage import Location

RECORD_FILE = "run.json"
FORMAT_VERSION = 2
WORK_LAYOUT = 13
"""Unfinished work that another release laid out otherwise is done again. Finished results never depend on it."""


class _Section(BaseModel):
    """A part of run.json. A field that has its default is left out of the file."""

    model_config = ConfigDict(extra="allow", defer_build=True)


class Counts(_Section):
    """What each stage counted. A field is None until its stage has finished."""

    records: int | None = None
    segments: int | None = None
    pairs: int | None = None
    rejected: dict[str, int] | None = None
    """The number of rejected records, by reason."""
    teacher: dict[str, Any] | None = None
    """The requests and tokens that a teacher's server counted."""
    taught: int | None = None
    fit: dict[str, Any] | None = None
    labelled: int | None = None
    no_category: int | None = None
    categories: dict[str, dict[str, int]] | None = None
    """By category: its `segments`, and how many of them have each sentiment."""
    labels: dict[str, int] | None = None
    """The number of pairs with each preference."""
    sample: int | None = None
    trials: int | None = None

    @property
    def total_rejected(self) -> int:
        return sum((self.rejected or {}).values())


class InputFiles(_Section):
    """The folder that `source` is relative to, and a digest of each file by its name."""

    root: str
    files: dict[str, str]


class FindingsRecord(_Section):
    """The options that the findings were last written with, and what they said."""

    options: dict[str, Any]
    records: int
    copies: int
    replaced: int
    duplicates: int
    gold: int
    sentences: list[str]
    warnings: list[str]
    checks: str | None = None
    """A digest of the records that a person had checked on the review page."""
    accuracy: list[dict[str, Any]] = []
    """The rows of summary/accuracy.csv that are of all the categories."""


class ThemesRecord(_Section):
    embedder: str
    summariser: str | None = None


class SeverityRecord(_Section):
    nli_model: str


class Fidelity(_Section):
    """How far the fast student, with the full one reading what it is unsure of, agrees with the full one alone."""

    texts: int
    """The held-out texts that were compared."""
    f1: float | None
    sentiment: float | None
    """Of the categories that both give, the share with the same sentiment."""
    miscounted: list[str]
    """The categories whose count of complaints is out by over a tenth, and by more than chance."""


class StudentRecord(_Section):
    """Which student labelled. The other fields are there if a fast one was tried."""

    name: Literal["full", "fast"]
    model: str | None = None
    """The fingerprint of the full student from which it learned."""
    learned: int | None = None
    fidelity: Fidelity | None = None
    fault: str | None = None
    """Why it is less accurate than the full one, if it is."""


class ReviewRecord(_Section):
    """What the folder's own model has learned from a person, and what applying that changed."""

    digest: str | None
    answers: int
    changed: int | None = None
    """The records that got another category or sentiment."""
    gained: dict[str, int] = {}
    lost: dict[str, int] = {}
    """These two count records by category."""


class PublishPlan(_Section):
    """The entries of the folder to remove, to move out of work/, and to leave as they are."""

    remove: list[str]
    move: list[str]
    keep: list[str]


class RunRecord(_Section):
    format_version: int
    status: Literal["running", "complete"]
    settings: dict[str, Any]
    """All that decides the result, besides the input. Each command has its own."""
    equivalent_settings: dict[str, Any] = {}
    """Today's value of each default that has changed since the job ran."""
    input_fingerprint: str | None
    versions: dict[str, str] = {}
    budgets: dict[str, int]
    """What was derived from the hardware, so that a job that resumes on other hardware does the same work."""
    counts: Counts
    seconds: dict[str, float]
    warnings: list[str]
    work_layout: int

    entries: list[str]
    """The paths, within the folder, of the results that jobs of ours have written."""
    parts: dict[str, list[str]] = {}
    publishing: PublishPlan | None = None
    """What is left to do, while the results are being moved into place."""
    appends_to: str | None = None
    """The `state` of the finished job that this one adds records or answers to, while it runs."""
    inputs: InputFiles | None = None
    model_folder: str | None = None
    label_cpu_seconds: dict[str, float] = {}

    keywords: dict[str, list[str]] = {}
    agreement: dict[str, dict[str, Any]] = {}
    student: StudentRecord | None = None
    themes: ThemesRecord | None = None
    severity: SeverityRecord | None = None
    review: ReviewRecord | None = None
    findings: FindingsRecord | None = None
    proposals: list[dict[str, Any]] = []
    best_trial: dict[str, Any] = {}

    synonyms: dict[str, list[str]] = {}
    leaders: list[list[dict[str, Any]]] = []
    no_mask: bool = False

    @classmethod
    def new(cls, settings: dict[str, Any], input_fingerprint: str | None) -> Self:
        """Return the record of a job that has done nothing yet."""
        return cls(
            format_version=FORMAT_VERSION,
            status="running",
            settings=json.loads(json.dumps(settings)),  # As they will be read back, with lists for tuples.
            input_fingerprint=input_fingerprint,
            versions=_installed_versions(),
            budgets={},
            counts=Counts(),
            seconds={},
            warnings=[],
            work_layout=WORK_LAYOUT,
            entries=[],
        )

    @classmethod
    def continuing(cls, earlier: "RunRecord", settings: dict[str, Any], input_fingerprint: str | None) -> Self:
        """Return the record of a job that will add to a finished one."""
        record = cls.new(settings, input_fingerprint)
        record.appends_to = earlier.state
        record.equivalent_settings = earlier.equivalent_settings
        record.inputs = earlier.inputs
        record.review = earlier.review
        return record

    @classmethod
    def read(cls, folder: Location) -> Self | None:
        """Return the folder's record in today's format, or None if it has no run.json that a job of ours wrote."""
        try:
            content = (folder / RECORD_FILE).read_json()
        except (OSError, ValueError):
            return None
        identifying_keys = {"format_version", "status", "settings", "counts", "budgets"}
        if not isinstance(content, dict) or not identifying_keys <= content.keys():
            return None
        if content["format_version"] > FORMAT_VERSION:
            raise PcctError(f"{folder} was written by a newer release. Upgrade pcct-ray to open it.")
        try:
            return cls.model_validate(lift_record(content))
        except ValidationError as error:
            field = error.errors()[0]["loc"][0]
            raise PcctError(f'{folder / RECORD_FILE} is damaged at "{field}". Restore it from a copy.') from None

    def write(self, folder: Location) -> None:
        (folder / RECORD_FILE).write_json(self.model_dump(exclude_defaults=True))

    @property
    def command(self) -> str:
        """The command that ran, such as "label" or "prefer train"."""
        return str(self.settings.get("command"))

    @property
    def kept_columns(self) -> list[str]:
        """The input's columns that the results carry, each as input_NAME."""
        return list(self.settings["keep"])

    @property
    def category_names(self) -> list[str]:
        return list(self.counts.categories or {})

    @property
    def student_name(self) -> str:
        """Which student labelled: "full" or "fast"."""
        return self.student.name if self.student else "full"

    @property
    def state(self) -> str:
        """Changes whenever records or a person's answers are added to the results."""
        return f"{self.input_fingerprint} {self.review.digest if self.review else None}"

    @property
    def is_complete(self) -> bool:
        return self.status == "complete"

    @property
    def has_progress(self) -> bool:
        """Whether there is work to lose. A job that stopped before it had read its input has none."""
        return self.counts != Counts() or bool(self.budgets)

    def difference_from(self, new: "RunRecord") -> str | None:
        """Describe this run by how it differs from a new one, or return None if they are the same job."""
        changed = []
        for name, value in new.settings.items():
            # A setting that this run's release did not have cannot differ.
            own_value = self.settings.get(name, value)
            if value not in (own_value, self.equivalent_settings.get(name, own_value)):
                changed.append(name)
        if changed:
            return f"a run with other settings ({', '.join(changed[:5])})"
        if self.appends_to != new.appends_to:
            return "an unfinished run with --append or --apply"
        if new.input_fingerprint is None:
            return "a run, and a Dataset cannot be compared with its input"
        if self.input_fingerprint != new.input_fingerprint:
            return "a run on other input"
        return None


def _installed_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in ("pcct-ray", "ray", "torch", "transformers", "pyarrow"):
        with suppress(metadata.PackageNotFoundError):  # A job can run from an uploaded checkout.
            versions[package] = metadata.version(package)
    return versions
