"""The sample in which categories are sought: its embeddings, and the few texts that stand for it."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from sklearn.cluster import KMeans

from pcct_ray.aspects.discovery.summaries import split_brackets
from pcct_ray.aspects.english.phrases import BARE_OPINIONS
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.teachers.interface import unit
from pcct_ray.aspects.teachers.pool import cached_embedder
from pcct_ray.corpus.labels.categories import canonical_name
from pcct_ray.corpus.text.cleaning import spell_out_emoji

_MAX_COSINE_TO_A_VERDICT = 0.55
_READABLE_LENGTHS = (25, 130)


class SampleEmbedder:
    """The stage that adds `embedding`, by the last and best embedder, and `has_topic`, which "love it" has not."""

    def __init__(self, settings: Settings) -> None:
        self.embed = cached_embedder(settings.embedders[-1], settings)

    def __call__(self, table: pa.Table) -> pa.Table:
        embeddings = self.embed(list(map(spell_out_emoji, table["text"].to_pylist())))
        has_topic = (embeddings @ self.embed(BARE_OPINIONS).T).max(1) < _MAX_COSINE_TO_A_VERDICT
        table = table.append_column("embedding", pa.array(list(embeddings)))
        return table.append_column("has_topic", pa.array(has_topic))


def centred_embeddings(sample: pa.Table) -> np.ndarray:
    """Return the embeddings without what the whole corpus shares, which hides how its texts differ."""
    embeddings = np.stack(sample["embedding"].to_numpy())
    return unit(embeddings - embeddings.mean(0))


def representatives(sample: pa.Table, count: int, seed: int) -> np.ndarray:
    """Return the rows of at most `count` texts with a topic, each typical of those near it."""
    topical_rows = np.flatnonzero(sample["has_topic"])
    if not len(topical_rows):
        return topical_rows
    topical = sample.take(topical_rows)
    vectors = centred_embeddings(topical)
    count = min(count, len(np.unique(vectors, axis=0)))
    labels = KMeans(count, max_iter=10, random_state=seed).fit_predict(vectors)
    texts = np.array(topical["text"].to_pylist(), object)
    chosen = []
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        chosen.append(rows[most_typical(texts[rows], vectors[rows])[0]])
    return topical_rows[np.sort(chosen)]


def with_summaries(sample: pa.Table, rows: np.ndarray, lines: Sequence[str]) -> pa.Table:
    """Return the sample with a `point` and an `aspect`, which are empty but in these rows, whose summaries they are."""
    points = np.full(len(sample), "", object)
    aspects = np.full(len(sample), "", object)
    for row, line in zip(rows, lines, strict=True):
        point, aspect = split_brackets(line)
        points[row] = canonical_name(point)
        aspects[row] = canonical_name(aspect or point)
    return sample.append_column("point", pa.array(points)).append_column("aspect", pa.array(aspects))


def most_typical(texts: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Return the order of these texts, from the nearest to their centre. Those of a readable length come first."""
    lengths = np.array(list(map(len, texts)))
    is_hard_to_read = lengths != lengths.clip(*_READABLE_LENGTHS)
    return np.argsort(0.3 * is_hard_to_read - vectors @ unit(vectors.mean(0)), kind="stable")
