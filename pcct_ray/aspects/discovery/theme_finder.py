"""Finding the recurring reasons among the complaints, or the praise, that one category has."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.linalg import orth
from sklearn.cluster import AgglomerativeClustering

from pcct_ray.aspects.discovery.sample import most_typical
from pcct_ray.aspects.discovery.theme_sample import THEMES_BY_STRATUM
from pcct_ray.aspects.english.phrases import BARE_OPINIONS, STRONG_VERDICTS, VERDICTS_ON_A_TOPIC
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.teachers.interface import unit
from pcct_ray.aspects.teachers.pool import cached_embedder
from pcct_ray.corpus.labels.categories import canonical_name
from pcct_ray.corpus.text.cleaning import clauses, spell_out_emoji
from pcct_ray.corpus.text.languages import ENGLISH, language_of

_MAX_COSINE_TO_A_VERDICT = 0.66
_MAX_COSINE_TO_A_VERDICT_WITHOUT_CATEGORY = 0.5  # Most complaints that have no category are verdicts.
_MIN_COSINE_WITHIN_A_THEME = 0.32
_MAX_UNSPLIT_LENGTH = 200
_MAX_THEMES = 8
_MIN_REMARKS = 3
_MIN_LENGTH_OF_CLEAR_ENGLISH = 100


class Stratum(NamedTuple):
    """The texts of one category and sentiment. The category is empty for complaints that have none."""

    category: str
    sentiment: str
    texts: list[str]
    mixed: list[bool]
    """Marks the texts that have other categories too."""


class Theme(NamedTuple):
    """A theme's `rows`, the best to quote first, and the few `remarks` that are most typical of it."""

    rows: list[int]
    remarks: list[str]


class ThemeFinder:
    """The stage that gives each stratum its `themes`.

    Args:
        shared_words: Those that most strata have, such as the product's name. They say nothing of a reason.
        settings: Its first embedder is used, which is the quick one.
    """

    def __init__(self, shared_words: Sequence[str], settings: Settings) -> None:
        self.embed = cached_embedder(settings.embedders[0], settings)
        self.shared_words = shared_words
        self.shared_directions = orth(self.embed(shared_words).T)
        self.is_english = settings.is_english

    def __call__(self, strata: pa.Table) -> pa.Table:
        results = []
        for fields in strata.to_pylist():
            results.append({"themes": [theme._asdict() for theme in self.themes(Stratum(**fields))]})
        return pa.Table.from_pylist(results, THEMES_BY_STRATUM)

    def themes(self, stratum: Stratum) -> list[Theme]:
        """Cluster the remarks that give a reason, and return the largest themes. Identical remarks count once."""
        topic = canonical_name(stratum.category)
        rows_by_remark = defaultdict(list)
        for row, remark in enumerate(self._remarks(stratum, topic)):
            rows_by_remark[remark].append(row)
        remarks = np.array(list(rows_by_remark), object)
        embeddings = self.embed(list(map(spell_out_emoji, remarks)))
        max_cosine = _MAX_COSINE_TO_A_VERDICT if topic else _MAX_COSINE_TO_A_VERDICT_WITHOUT_CATEGORY
        is_specific = (embeddings @ self.embed(self._verdicts(topic)).T).max(1) < max_cosine
        if is_specific.sum() < _MIN_REMARKS:
            return []

        remarks = remarks[is_specific]
        vectors = self._without_shared_part(embeddings[is_specific])
        max_distance = 1 - _MIN_COSINE_WITHIN_A_THEME
        linkage = AgglomerativeClustering(None, metric="cosine", linkage="average", distance_threshold=max_distance)
        labels = linkage.fit_predict(vectors)
        themes: list[Theme] = []
        for label in np.argsort(-np.bincount(labels), kind="stable"):
            members = np.flatnonzero(labels == label)
            if len(members) < _MIN_REMARKS or len(themes) == _MAX_THEMES:
                break
            typical = remarks[members[most_typical(remarks[members], vectors[members])]]
            # An English embedder puts a foreign language's remarks together, whatever they say.
            if not (self.is_english and _is_foreign(" ".join(typical[:_MIN_REMARKS]))):
                rows = [row for remark in typical for row in rows_by_remark[remark]]
                themes.append(Theme(rows, typical[:_MIN_REMARKS].tolist()))
        return themes

    def _remarks(self, stratum: Stratum, topic: str) -> list[str]:
        """Return the texts, with only the clause that is nearest to the topic of each that may have several."""
        if not topic:
            return stratum.texts
        candidates = []
        for text, is_mixed in zip(stratum.texts, stratum.mixed, strict=True):
            candidates.append(clauses(text) if is_mixed or len(text) > _MAX_UNSPLIT_LENGTH else [text])
        distinct = sorted(set().union(*candidates))
        cosines = self.embed(list(map(spell_out_emoji, distinct))) @ self.embed([topic])[0]
        cosine_of = dict(zip(distinct, cosines, strict=True))
        return [max(own, key=cosine_of.__getitem__) for own in candidates]

    def _verdicts(self, topic: str) -> list[str]:
        """Return remarks that give no reason, such as "never again" and "the app is bad"."""
        verdicts = [*BARE_OPINIONS, *STRONG_VERDICTS]
        for thing in filter(None, [topic, *self.shared_words]):
            verdicts += [verdict.replace("{}", thing) for verdict in VERDICTS_ON_A_TOPIC]
        return verdicts

    def _without_shared_part(self, embeddings: np.ndarray) -> np.ndarray:
        """Remove the shared words' directions and half the mean, or remarks would group by the product's name."""
        vectors = unit(embeddings - embeddings @ self.shared_directions @ self.shared_directions.T)
        return unit(vectors - vectors.mean(0) / 2)


def _is_foreign(text: str) -> bool:
    """Return whether a text is not English. The detector may doubt short English, but not a long one."""
    language = language_of(text)
    if language is None:
        return len(text) >= _MIN_LENGTH_OF_CLEAR_ENGLISH
    return language != ENGLISH
