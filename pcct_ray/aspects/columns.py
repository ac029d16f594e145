"""Putting the output columns beside a user's own."""

import pyarrow as pa

EXTRAS = ("sentiment", "sentiment_scores")
"""The columns that a job always writes, and that Python adds only when asked."""


def with_labels(table: pa.Table, labels: pa.Table) -> pa.Table:
    """Append the labels. A column of the user's with one of their names is kept, as --keep would keep it."""
    for name in labels.column_names:
        if name in table.column_names:
            table = table.rename_columns({name: f"input_{name}"})
        table = table.append_column(name, labels[name])
    return table
