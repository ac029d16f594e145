"""Drawing the segments in which themes are sought. A stratum is one category, or none, with one sentiment."""

from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pcct_ray.corpus.text.cleaning import words

_SEGMENT_KEY = ["source", "row", "segment"]
_STRATUM = ["category", "sentiment"]
_MAX_SAMPLE = 12_000
_MAX_PER_STRATUM = 1500
_MAX_STRATA = 120
_MIN_SHARE_OF_A_SHARED_WORD = 0.05
_MIN_USES_OF_A_SHARED_WORD = 3
_MIN_STRATA_OF_A_SHARED_WORD = 3

LABEL_COLUMNS = [*_SEGMENT_KEY, "categories", "sentiments", "sentiment"]
STRATUM_ORDER = [("category", "ascending"), ("sentiment", "ascending")]
THEMES_BY_STRATUM = pa.schema(
    {"themes": pa.list_(pa.struct({"rows": pa.list_(pa.int32()), "remarks": pa.list_(pa.string())}))}
)


def stratified_sample(labels: Callable[[], Iterable[pa.Table]], seed: int) -> pa.Table:
    """Return a bounded sample of each stratum's segments. `weight` is how many segments a row stands for.

    Args:
        labels: Starts a pass over the labelled segments.
        seed: With a segment's key, it decides whether that segment is drawn.
    """
    counts = []
    for table in labels():
        counts.append(_mentions(table).group_by(_STRATUM).aggregate([([], "count_all")]))
    strata = pa.concat_tables(counts).group_by(_STRATUM).aggregate([("count_all", "sum")])
    strata = strata.sort_by([("count_all_sum", "descending"), *STRATUM_ORDER])[:_MAX_STRATA]
    sizes = strata["count_all_sum"].to_numpy()
    weights = strata.select(_STRATUM).append_column("weight", pa.array(np.maximum(1.0, sizes / _quota(sizes))))

    drawn = []
    for table in labels():
        mentions = _mentions(table).join(weights, _STRATUM, join_type="inner")
        keys = mentions.select(_SEGMENT_KEY).to_pandas().assign(seed=seed)
        uniform = pd.util.hash_pandas_object(keys, index=False).to_numpy() / 2.0**64
        drawn.append(mentions.filter(uniform * mentions["weight"].to_numpy() < 1))
    return pa.concat_tables(drawn).sort_by([(name, "ascending") for name in _STRATUM + _SEGMENT_KEY])


def by_stratum(sample: pa.Table) -> pa.Table:
    """Return a row for each stratum, with its `texts` and their `mixed` marks as lists in the sample's order."""
    strata = sample.group_by(_STRATUM, use_threads=False).aggregate([("text", "list"), ("mixed", "list")])
    return strata.sort_by(STRATUM_ORDER).rename_columns({"text_list": "texts", "mixed_list": "mixed"})


def shared_words(strata: pa.Table) -> list[str]:
    """Return the words that are frequent in most strata, such as the product's name. A reason belongs to few."""
    strata_by_word = Counter[str]()
    for texts in strata["texts"].to_pylist():
        uses = Counter[str]()
        for text in texts:
            uses.update(set(words(text)))
        min_uses = max(_MIN_USES_OF_A_SHARED_WORD, _MIN_SHARE_OF_A_SHARED_WORD * len(texts))
        strata_by_word.update(word for word, count in uses.items() if count >= min_uses)
    min_strata = max(_MIN_STRATA_OF_A_SHARED_WORD, len(strata) / 2)
    return sorted(word for word, count in strata_by_word.items() if count >= min_strata)


def _mentions(table: pa.Table) -> pa.Table:
    """Return a row for each stratum of each segment. The category is empty for a complaint that has none."""
    labels = table["categories"].combine_chunks()
    counts = labels.value_lengths().to_numpy()
    uncategorised = np.flatnonzero((counts == 0) & (table["sentiment"].to_numpy() == "negative"))
    rows = np.concatenate([labels.value_parent_indices().to_numpy(), uncategorised])
    categories = labels.flatten().to_pylist() + [""] * len(uncategorised)
    sentiments = pc.list_flatten(table["sentiments"]).to_pylist() + ["negative"] * len(uncategorised)
    mentions = table.select(_SEGMENT_KEY).take(rows)
    mentions = mentions.append_column("category", pa.array(categories, pa.string()))
    mentions = mentions.append_column("sentiment", pa.array(sentiments, pa.string()))
    mentions = mentions.append_column("mixed", pa.array(counts[rows] > 1))
    return mentions.filter(pc.not_equal(mentions["sentiment"], "neutral"))


def _quota(sizes: np.ndarray) -> int:
    """Return the most segments that a stratum may have. What the small strata leave goes to the large ones."""
    quota = _MAX_PER_STRATUM
    while np.minimum(sizes, quota).sum() > _MAX_SAMPLE:
        quota -= 1
    return quota
