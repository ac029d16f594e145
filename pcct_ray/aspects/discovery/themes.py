"""Finding the recurring reasons among the complaints, or the praise, that one category has."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from sklearn.cluster import AgglomerativeClustering

from pcct_ray.analysis.quotes import TELLING, shortened
from pcct_ray.aspects.discovery.opinions import Feel
from pcct_ray.aspects.discovery.product_names import ProductNames
from pcct_ray.aspects.english import grammar, phrases
from pcct_ray.aspects.english.grammar import is_content_word
from pcct_ray.aspects.teachers.interface import unit
from pcct_ray.aspects.teachers.pool import Embed
from pcct_ray.corpus.labels.categories import canonical_name
from pcct_ray.corpus.text.cleaning import clauses, spell_out_emoji, words

_BARE = 0.66
"""The cosine to a bare verdict, from which a remark gives no reason."""
_ALIKE = 0.36
"""The least mean cosine between the remarks of a theme."""
_ONE_REMARK = 200
_MOST_THEMES, _FEWEST_REMARKS, _NAMED_BY = 8, 3, 20
_LONGEST_NAME = 80
_FEELING_WEIGHT = 0.5

Felt = Callable[[list[str]], np.ndarray]
"""From texts to how surely each has the scope's sentiment about its category."""


class Theme(NamedTuple):
    name: str
    rows: list[int]
    """The best to quote come first."""


class ThemeFinder:
    """The stage. It takes a row for each scope, which is one category with one sentiment, and adds two lists.

    The scope's `text` and `mixed` are lists, the second marking the texts that have other categories too. For each
    text, `theme` is its theme's name or null, and `rank` is its place among that theme's quotes.
    """

    def __init__(self, embed: Embed, feel: Feel, names: ProductNames) -> None:
        self.embed, self.feel, self.names = embed, feel, names

    def __call__(self, scopes: pa.Table) -> pa.Table:
        names, ranks = list[list[str | None]](), list[list[int | None]]()
        for scope in scopes.to_pylist():
            names.append([None] * len(scope["text"]))
            ranks.append([None] * len(scope["text"]))
            for theme in self.themes(scope["text"], scope["mixed"], scope["category"], scope["sentiment"]):
                for rank, row in enumerate(theme.rows):
                    names[-1][row], ranks[-1][row] = theme.name, rank
        return pa.table(
            {"theme": pa.array(names, pa.list_(pa.string())), "rank": pa.array(ranks, pa.list_(pa.int32()))}
        )

    def themes(self, texts: Sequence[str], mixed: Sequence[bool], category: str | None, sentiment: str) -> list[Theme]:
        """Return the largest themes. A text that is merely repeated makes none."""
        topic = canonical_name(category) if category else None
        felt = partial(self.feel, category or None, sentiment)
        rows: dict[str, list[int]] = {}
        for row, remark in enumerate(self._remarks(texts, mixed, topic, felt)):
            if self._gives_a_reason(remark, topic):
                rows.setdefault(remark, []).append(row)
        verdicts = [
            *phrases.BARE_OPINIONS,
            *(verdict.replace("{}", topic) for verdict in phrases.VERDICTS_ON_A_TOPIC if topic),
        ]
        remarks = np.array(list(rows), dtype=object)
        embeddings = self._embedded(list(remarks))
        telling = (embeddings @ self.embed(verdicts).T).max(1) < _BARE
        remarks, embeddings = remarks[telling], embeddings[telling]
        if len(remarks) < _FEWEST_REMARKS:
            return []

        centre = embeddings.mean(0) / 2
        vectors = unit(embeddings - centre)
        linkage = AgglomerativeClustering(None, metric="cosine", linkage="average", distance_threshold=1 - _ALIKE)
        labels = linkage.fit_predict(vectors)
        sizes = np.bincount(labels)
        themes = []
        for label in np.argsort(-sizes, kind="stable")[: min(_MOST_THEMES, (sizes >= _FEWEST_REMARKS).sum())]:
            members, centroid = np.flatnonzero(labels == label), unit(vectors[labels == label].mean(0))
            awkward = np.array(
                [not TELLING[0] <= len(texts[rows[remark][0]]) <= TELLING[1] for remark in remarks[members]]
            )
            nearness = vectors[members] @ centroid
            central = remarks[members[np.argsort(-nearness, kind="stable")[:_NAMED_BY]]]
            name = self._name(central, centre, centroid, topic, felt)
            quotable = remarks[members[np.argsort(0.2 * awkward - nearness, kind="stable")]]
            themes.append(Theme(name, [row for remark in quotable for row in rows[remark]]))
        return themes

    def _embedded(self, texts: Iterable[str]) -> np.ndarray:
        return self.embed([spell_out_emoji(self.names.masked(text)) for text in texts])

    def _gives_a_reason(self, remark: str, topic: str | None) -> bool:
        """A remark such as "the service is really bad" has no word but the topic and a verdict."""
        named = {word.removesuffix("s") for word in words(topic or "")}
        said = words(self.names.masked(remark))
        if not said and not remark.isascii():  # Thai and its like cannot be cut into words.
            return any(map(str.isalpha, remark))
        return any(is_content_word(word) and word.removesuffix("s") not in named for word in said)

    def _remarks(self, texts: Sequence[str], mixed: Sequence[bool], topic: str | None, felt: Felt) -> list[str]:
        """Of a text that has several things or feelings, only the clause that fits the scope best counts."""
        split = []
        for text, many in zip(texts, mixed, strict=True):
            split.append(clauses(text) if many or len(text) > _ONE_REMARK or grammar.CONTRAST.search(text) else [])
        parts = [clause for found in split for clause in found]
        nearness = self._embedded(parts) @ self.embed([topic])[0] if topic else 0
        merit = dict(zip(parts, felt(parts) + nearness, strict=True))
        return [max(found, key=merit.__getitem__, default=text) for text, found in zip(texts, split, strict=True)]

    def _name(
        self, remarks: Iterable[str], centre: np.ndarray, centroid: np.ndarray, topic: str | None, felt: Felt
    ) -> str:
        """The name is a short, central clause that has the theme's sentiment. A part of one might lose its "not"."""
        trimmed = [
            grammar.OPENING.sub("", clause).rstrip(" .,;:!") or clause for text in remarks for clause in clauses(text)
        ]
        lengths = np.array([len(clause.split()) for clause in trimmed])
        is_bare = np.array([not self._gives_a_reason(clause, topic) for clause in trimmed])
        merit = unit(self._embedded(trimmed) - centre) @ centroid + _FEELING_WEIGHT * felt(trimmed)
        merit -= 0.025 * (lengths - 6).clip(0) + 0.1 * (lengths < 3) + 0.3 * is_bare
        return shortened(trimmed[merit.argmax()], _LONGEST_NAME)
