"""Text that a spreadsheet would run as a formula, on its way into a CSV file and back."""

import re

_SIGNS = r"=+\-@\uff1d\uff0b\uff0d\uff20"
_FORMULA = re.compile(rf"'*\s*[\t\r{_SIGNS}]")
_NUMBER = re.compile(r"[+-]?\d+(?:[.,]\d+)?")
# A spreadsheet that splits at ";" or a tab does not see our quotes, so a cell starts there and at every line break.
_CELL_START = r"(?<=[;\t\r\n])"
_INNER_FORMULA = rf"(?=(?:['\"]|[^\S\t\r\n])*[{_SIGNS}])"
_UNGUARDED = re.compile(_CELL_START + _INNER_FORMULA)
_GUARD = re.compile(f"{_CELL_START}'{_INNER_FORMULA}")


def defused(text: str) -> str:
    """Put an apostrophe wherever a cell could start with a formula, whichever separator the file is opened with."""
    text = _UNGUARDED.sub("'", text)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def restored(text: str) -> str:
    """Return the text as it was before it was `defused`."""
    text = text[1:] if text.startswith("'") and _FORMULA.match(text) else text
    return _GUARD.sub("", text)
