"""Discovery's stages, as the workers run them."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from pcct_ray.aspects.discovery.judge import Judge
from pcct_ray.aspects.discovery.opinions import RoughSentiment
from pcct_ray.aspects.discovery.product_names import ProductNames
from pcct_ray.aspects.discovery.taxonomy import Taxonomist
from pcct_ray.aspects.discovery.themes import ThemeFinder
from pcct_ray.aspects.scorer import Scorer
from pcct_ray.aspects.scores import OVERALL, SCORE, SENTIMENT
from pcct_ray.aspects.settings import THRESHOLD, Settings
from pcct_ray.aspects.teachers.pool import cached_embedder
from pcct_ray.corpus.labels.categories import Category
from pcct_ray.corpus.labels.labelled import SENTIMENTS
from pcct_ray.corpus.text.cleaning import spell_out_emoji
from pcct_ray.runs.storage import Location

_PROPOSALS = pa.schema(
    [
        ("category", pa.string()),
        ("description", pa.string()),
        ("examples", pa.list_(pa.string())),
        ("typical", pa.list_(pa.string())),
        ("rows", pa.list_(pa.int32())),
        ("sentiments", pa.list_(pa.string())),
    ]
)


def theme_finder(names: ProductNames, settings: Settings, model: Location | None) -> ThemeFinder:
    """Themes use the first embedder, which is the quick one, and the job's model if it has one."""
    embed = cached_embedder(settings.embedders[0], settings)
    return ThemeFinder(embed, partial(_felt, Scorer(model)) if model else RoughSentiment(embed), names)


def _felt(scorer: Scorer, category: str | None, sentiment: str, texts: list[str]) -> np.ndarray:
    found, feeling = scorer(texts, THRESHOLD), SENTIMENTS.index(sentiment)
    if category is None:
        return found[:, 0, OVERALL][:, feeling]
    found = found[:, scorer.manifest.columns.index(category)]
    return np.asarray(np.sqrt(found[:, SCORE]) * found[:, SENTIMENT][:, feeling])


class SampleEmbedder:
    """Adds the column `embedding`, from the last embedder, which is the best one."""

    def __init__(self, names: ProductNames, settings: Settings) -> None:
        self.names = names
        self.embed = cached_embedder(settings.embedders[-1], settings)

    def __call__(self, table: pa.Table) -> pa.Table:
        embeddings = self.embed([spell_out_emoji(self.names.masked(text)) for text in table["text"].to_pylist()])
        return table.append_column("embedding", pa.array(list(embeddings)))


class Proposer:
    """Takes the whole embedded sample, and returns a row for each proposed category, and a last one for none.

    Each lists its `rows` of the sample, and their `sentiments`.
    """

    def __init__(self, count: int, given: Sequence[Category], names: ProductNames, settings: Settings) -> None:
        self.count, self.given, self.names = count, given, names
        self.embed = cached_embedder(settings.embedders[-1], settings)
        self.judge = Judge(settings) if settings.has_local_teacher else None

    def __call__(self, sample: pa.Table) -> pa.Table:
        texts, embeddings = sample["text"].to_pylist(), np.stack(sample["embedding"].to_numpy())
        proposals = Taxonomist(texts, embeddings, self.names, self.embed, self.judge).propose(self.count, self.given)
        sentiments = RoughSentiment(self.embed).of_embeddings(embeddings)
        found, left = [], np.ones(len(texts), bool)
        for category, rows, examples, typical in proposals:
            found.append((category.name, category.description, examples, typical, rows, sentiments[rows]))
            left[rows] = False
        none = None, None, None, None, np.flatnonzero(left), sentiments[left]
        return pa.table(list(zip(*found, none, strict=True)), _PROPOSALS)
