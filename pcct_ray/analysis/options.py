"""What a user asks of the findings. None of it changes a label, so it can all be changed on a finished folder."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from pcct_ray.corpus.cells import find_column
from pcct_ray.corpus.text.masking import Mask, masker
from pcct_ray.errors import PcctError, quoted
from pcct_ray.runs.record import RunRecord


@dataclass(frozen=True)
class FindingsOptions:
    """Each field is the flag of the same name. None means that it was not given, and an empty name means no column."""

    group_by: tuple[str, ...] | None = None
    date_column: str | None = None
    rating_column: str | None = None
    period: str | None = None
    date_order: str | None = None
    drop_duplicates: bool | None = None
    id_column: str | None = None
    no_mask: bool = False

    @classmethod
    def of_run(cls, record: RunRecord) -> Self:
        """Return the options that a folder's findings were last written with."""
        saved = dict(record.findings.options) if record.findings else {}
        saved["group_by"] = tuple(filter(None, saved.get("group_by") or ()))
        return cls(**saved)

    @property
    def groups(self) -> list[str]:
        return [name.strip() for name in self.group_by or () if name.strip()]

    @property
    def columns(self) -> list[str]:
        """Every column that the findings read."""
        return [name.strip() for name in (*self.groups, self.date_column, self.rating_column, self.id_column) if name]

    @property
    def mask(self) -> Mask:
        return masker(self.no_mask)

    def updated(self, given: Self) -> Self:
        """Return these options with those that were given. A new date column forgets the last one's settings."""
        changes: dict[str, Any] = {name: value for name, value in asdict(given).items() if value is not None}
        if changes.get("date_column", self.date_column) != self.date_column:
            changes = {"period": None, "date_order": None} | changes
        return replace(self, **changes)

    def check(self, kept: list[str]) -> None:
        """Refuse a column that is not among those `kept`, and a flag that has no column to act on."""
        for column in self.columns:
            kept_column(column, kept)
        for flag, value in (("--period", self.period), ("--date-order", self.date_order)):
            if value and not self.date_column:
                raise PcctError(f"{flag} needs dates. Name their column with --date-column.")


def kept_column(wanted: str, kept: list[str]) -> str:
    """Return the name that a column of the input has in labels/."""
    name = find_column(wanted, kept)
    if name is None:
        advice = f"Choose among {quoted(kept)}, or label" if kept else "Label"
        raise PcctError(f"The job kept no column {quoted([wanted])}. {advice} again with --model and --keep.")
    return f"input_{name}"
