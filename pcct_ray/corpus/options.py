"""What a user can say about how to read the input."""

import io
from dataclasses import dataclass

from pcct_ray.errors import PcctError, quoted


@dataclass(frozen=True)
class ReadOptions:
    """The flags that settle what would otherwise be guessed.

    Args:
        encoding: The name of the files' encoding.
        header_row: The row that holds the column names, counted from 1 as a spreadsheet does.
        no_header: Whether the first row is a record. The columns are then `column_1`, `column_2` and so on.
    """

    encoding: str | None = None
    header_row: int | None = None
    no_header: bool = False

    def __post_init__(self) -> None:
        if self.header_row is not None and self.no_header:
            raise PcctError("--header-row and --no-header contradict each other. Leave one out.")
        if self.header_row is not None and self.header_row < 1:
            raise PcctError(f"--header-row cannot be {self.header_row}. Rows are counted from 1, as in a spreadsheet.")
        try:
            io.TextIOWrapper(io.BytesIO(), encoding=self.encoding, errors="replace").read()
        except (LookupError, ValueError):
            name = quoted([str(self.encoding)])
            raise PcctError(
                f"{name} is not a known encoding. Give --encoding a name such as utf-8 or cp1252."
            ) from None
