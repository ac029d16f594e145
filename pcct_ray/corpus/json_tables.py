"""Tables that JSON holds as something other than a list of objects, as pandas and key-value stores write them."""

from itertools import islice
from typing import Any

from pcct_ray.corpus.cells import count_words
from pcct_ray.corpus.columns import MAX_DEPTH, column_names, match_text_columns
from pcct_ray.corpus.roles import Role, role_of

Object = dict[str, Any]


def with_tables_as_lists(value: Any, wanted: str | None, depth: int = 0) -> Any:
    """Rewrite the tables in a document, whatever their layout, as lists of objects."""
    if not isinstance(value, dict) or depth > MAX_DEPTH:
        return value
    table = _as_table(value, wanted)
    if table is not None:
        return table
    rewritten = {name: with_tables_as_lists(item, wanted, depth + 1) for name, item in value.items()}
    for name, item in value.items():
        is_texts = isinstance(item, list) and all(isinstance(text, str) for text in item)
        if is_texts and (role_of(name) is Role.TEXT or name == wanted):
            rewritten[name] = [{name if name == wanted else "text": text} for text in item]
    return rewritten


def _as_table(value: Object, wanted: str | None) -> list[Any] | None:
    """The rows of an object that is a table in one of pandas' layouts, or keyed by its records' identifiers."""
    items = list(value.values())
    names, data = value.get("columns"), value.get("data")
    if isinstance(names, list) and isinstance(data, list) and all(isinstance(row, list) for row in data):
        return [dict(zip(map(str, names), row, strict=False)) for row in data]
    if not items:
        return None
    if all(isinstance(item, list) and _is_flat(item) for item in items) and len(set(map(len, items))) == 1:
        return [dict(zip(value, row, strict=True)) for row in zip(*items, strict=True)]
    if all(map(str.isdigit, value)) and all(isinstance(item, str | None) for item in items):
        return [{"index": key, "text": text} for key, text in value.items()]
    if not all(isinstance(item, dict) and item for item in items):
        return None
    if all(item.keys() == items[0].keys() for item in items) and _keys_are_columns(value, wanted):
        return [{"index": key} | {name: column[key] for name, column in value.items()} for key in items[0]]
    is_keyed = len(items) > 1 or any(map(str.isdigit, "".join(value)))
    shared = set(items[0]).intersection(*items)
    if is_keyed and shared and not any(role_of(key) is Role.TEXT and key.isalpha() for key in value):
        return [{"index": key} | item for key, item in value.items()]
    return None


def _is_flat(items: list[Any]) -> bool:
    return not any(isinstance(item, dict | list) for item in items)


def _keys_are_columns(table: dict[str, Object], wanted: str | None) -> bool:
    """Whether an object of objects is `{column: {row: value}}`, rather than `{row: {column: value}}`."""
    outer, inner = list(table), list(next(iter(table.values())))
    if all(map(str.isdigit, inner)):
        return True
    if all(map(str.isdigit, outer)) or _names_text(column_names(islice(table.values(), 1)), wanted):
        return False
    return len(inner) > 1 and (_names_text(outer, wanted) or len(inner) > len(outer) > 1 or _is_one_column(table))


def _is_one_column(table: dict[str, Object]) -> bool:
    """Whether the only key holds nothing but texts, which is a column under an index of names or dates."""
    [first, *others] = table.values()
    return not others and all(isinstance(text, str) and count_words(text) > 2 for text in first.values())


def _names_text(names: list[str], wanted: str | None) -> bool:
    if wanted and match_text_columns(wanted, names):
        return True
    return any(role_of(name) is Role.TEXT and not any(map(str.isdigit, name)) for name in names)
