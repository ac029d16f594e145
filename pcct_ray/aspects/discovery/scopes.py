"""Drawing the segments in which themes are sought. A scope is one category, or none, with praise or with complaints."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pcct_ray.corpus.text.cleaning import clean_text

LABEL_COLUMNS = ["source", "row", "segment", "text", "categories", "sentiments", "sentiment"]
_SCOPE = ["category", "sentiment"]
_SAMPLE, _MOST_A_SCOPE, _MOST_SCOPES = 12_000, 1500, 120
_LONGEST = 600


def sample_scopes(labels: Callable[[], Iterable[pa.Table]], seed: int) -> pa.Table:
    """Return a bounded sample of each scope's segments. `weight` is how many of the scope's each stands for.

    Args:
        labels: Starts a pass over the labelled segments.
        seed: With a segment's place in the input, it decides whether that is drawn.
    """
    counts = pa.concat_tables(_mentions(table).group_by(_SCOPE).aggregate([([], "count_all")]) for table in labels())
    sizes = counts.group_by(_SCOPE).aggregate([("count_all", "sum")])
    sizes = sizes.sort_by([("count_all_sum", "descending"), *((name, "ascending") for name in _SCOPE)])[:_MOST_SCOPES]
    totals = sizes["count_all_sum"].to_numpy()
    weights = sizes.select(_SCOPE).append_column("weight", pa.array(np.maximum(1.0, totals / _quota(totals))))

    drawn = []
    for table in labels():
        mentions = _mentions(table).join(weights, _SCOPE, join_type="inner")
        lots = _lots(table, seed)[mentions["index"].to_numpy()]
        mentions = mentions.filter(lots * mentions["weight"].to_numpy() < 1)
        segments = table.select(["source", "row", "segment", "text"]).take(mentions["index"])
        drawn.append(pa.table(segments.columns + mentions.columns, segments.column_names + mentions.column_names))
    sample = pa.concat_tables(drawn).sort_by([(name, "ascending") for name in (*_SCOPE, "source", "row", "segment")])
    texts = [clean_text(text[: 2 * _LONGEST])[:_LONGEST] for text in sample["text"].to_pylist()]
    return sample.drop_columns(["index", "text"]).append_column("text", pa.array(texts, pa.string()))


def by_scope(sample: pa.Table) -> pa.Table:
    """Return a row for each scope, in the sample's order, with its texts in lists."""
    lists = sample.group_by(_SCOPE, use_threads=False).aggregate([("text", "list"), ("mixed", "list")])
    lists = lists.sort_by([(name, "ascending") for name in _SCOPE])
    return lists.rename_columns({"text_list": "text", "mixed_list": "mixed"})


def _mentions(table: pa.Table) -> pa.Table:
    """Return a row for each scope of each segment. The category is empty for a complaint that has none."""
    categories = table["categories"].combine_chunks()
    counts = categories.value_lengths().to_numpy()
    owners = categories.value_parent_indices().to_numpy()
    sentiments = pc.list_flatten(table["sentiments"]).to_numpy()
    loose = np.flatnonzero((counts == 0) & (table["sentiment"].to_numpy() == "negative"))
    index = np.concatenate([owners, loose])
    mentions = pa.table(
        {
            "index": index,
            "category": pa.array([*categories.flatten().to_pylist(), *[""] * len(loose)], pa.string()),
            "sentiment": pa.array([*sentiments, *["negative"] * len(loose)], pa.string()),
            "mixed": counts[index] > 1,
        }
    )
    return mentions.filter(pc.not_equal(mentions["sentiment"], "neutral"))


def _quota(totals: np.ndarray) -> int:
    """Return the most that a scope may have. What the small scopes leave goes to the large ones."""
    quotas = np.arange(1, _MOST_A_SCOPE + 1)
    return int(quotas[np.minimum(totals, quotas[:, None]).sum(1) <= _SAMPLE].max())


def _lots(table: pa.Table, seed: int) -> np.ndarray:
    keys = table.select(["source", "row", "segment"]).to_pandas().assign(seed=seed)
    return np.asarray(pd.util.hash_pandas_object(keys, index=False) / 2.0**64)
