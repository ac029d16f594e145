"""Finding the recurring reasons among the complaints, or the praise, that one category has."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from sklearn.cluster import AgglomerativeClustering
from sklearn.linear_model import LogisticRegression

from pcct_ray.analysis.quotes import MAX_GOOD_QUOTE_LENGTH, MIN_GOOD_QUOTE_LENGTH, shortened
from pcct_ray.aspects.discovery.product_names import ProductNames, singulars
from pcct_ray.aspects.discovery.theme_sample import THEMES_BY_STRATUM
from pcct_ray.aspects.english import grammar
from pcct_ray.aspects.english.composing import general_opinions
from pcct_ray.aspects.english.grammar import is_content_word
from pcct_ray.aspects.english.phrases import BARE_OPINIONS, VERDICTS_ON_A_TOPIC
from pcct_ray.aspects.scorer import Scorer
from pcct_ray.aspects.scores import OVERALL, SCORE, SENTIMENT
from pcct_ray.aspects.settings import THRESHOLD, Settings
from pcct_ray.aspects.teachers.interface import unit
from pcct_ray.aspects.teachers.pool import Embed, cached_embedder
from pcct_ray.corpus.labels.categories import canonical_name
from pcct_ray.corpus.labels.labelled import SENTIMENTS
from pcct_ray.corpus.text.cleaning import clauses, words
from pcct_ray.runs.storage import Location

_MAX_VERDICT_SIMILARITY = 0.66
_MIN_THEME_SIMILARITY = 0.36
_MAX_UNSPLIT_LENGTH = 200
_MAX_THEMES = 8
_MIN_REMARKS = 3
_MAX_REMARKS_TO_NAME_BY = 20
_MAX_NAME_LENGTH = 80


class Stratum(NamedTuple):
    """The texts of one category and sentiment. The category is empty for complaints that have none."""

    category: str
    sentiment: str
    texts: list[str]
    mixed: list[bool]
    """Marks the texts that have other categories too."""

    @property
    def topic(self) -> str:
        return canonical_name(self.category)


class Theme(NamedTuple):
    name: str
    rows: list[int]
    """The best to quote come first."""


@dataclass(frozen=True)
class ThemeFinder:
    """Gives each text of each stratum its `theme` or null, and its `rank` among that theme's quotes."""

    embed: Embed
    score_sentiment: Callable[[Stratum, list[str]], np.ndarray]
    """Returns how surely each text has the stratum's sentiment about its category."""
    product_names: ProductNames

    def __call__(self, strata: pa.Table) -> pa.Table:
        results = []
        for fields in strata.to_pylist():
            stratum = Stratum(**fields)
            names = np.full(len(stratum.texts), None)
            ranks = np.full(len(stratum.texts), None)
            for theme in self.themes(stratum):
                names[theme.rows] = theme.name
                ranks[theme.rows] = range(len(theme.rows))
            results.append({"theme": names.tolist(), "rank": ranks.tolist()})
        return pa.Table.from_pylist(results, THEMES_BY_STRATUM)

    def themes(self, stratum: Stratum) -> list[Theme]:
        """Cluster the remarks that give a reason, and return the largest themes. Identical remarks count once."""
        rows_by_remark = defaultdict(list)
        for row, remark in enumerate(self._remarks(stratum)):
            if self._gives_a_reason(remark, stratum):
                rows_by_remark[remark].append(row)
        remarks = np.array(list(rows_by_remark), object)
        embeddings = self._embed_masked(remarks)
        verdicts = list(BARE_OPINIONS)
        if stratum.topic:
            for verdict in VERDICTS_ON_A_TOPIC:
                verdicts.append(verdict.replace("{}", stratum.topic))
        is_specific = (embeddings @ self.embed(verdicts).T).max(1) < _MAX_VERDICT_SIMILARITY
        remarks = remarks[is_specific]
        if len(remarks) < _MIN_REMARKS:
            return []

        origin = embeddings[is_specific].mean(0) / 2
        vectors = unit(embeddings[is_specific] - origin)
        max_distance = 1 - _MIN_THEME_SIMILARITY
        linkage = AgglomerativeClustering(None, metric="cosine", linkage="average", distance_threshold=max_distance)
        labels = linkage.fit_predict(vectors)
        lengths = np.array([len(stratum.texts[rows_by_remark[remark][0]]) for remark in remarks])
        is_poor_quote = (lengths < MIN_GOOD_QUOTE_LENGTH) | (lengths > MAX_GOOD_QUOTE_LENGTH)
        themes = []
        for label in np.argsort(-np.bincount(labels), kind="stable")[:_MAX_THEMES]:
            members = np.flatnonzero(labels == label)
            if len(members) < _MIN_REMARKS:
                break
            centroid = unit(vectors[members].mean(0))
            similarity = vectors[members] @ centroid
            central = members[np.argsort(-similarity, kind="stable")[:_MAX_REMARKS_TO_NAME_BY]]
            rows = []
            for member in members[np.argsort(0.2 * is_poor_quote[members] - similarity, kind="stable")]:
                rows += rows_by_remark[remarks[member]]
            themes.append(Theme(self._name(remarks[central], stratum, origin, centroid), rows))
        return themes

    def _remarks(self, stratum: Stratum) -> list[str]:
        """Return the texts, with only the best-fitting clause of each that has several topics or feelings."""
        clauses_by_row = {}
        all_clauses = []
        for row, text in enumerate(stratum.texts):
            if stratum.mixed[row] or len(text) > _MAX_UNSPLIT_LENGTH or grammar.CONTRAST.search(text):
                clauses_by_row[row] = clauses(text)
                all_clauses += clauses_by_row[row]
        scores = np.zeros(len(all_clauses), np.float32)
        if stratum.topic:
            scores = self._embed_masked(all_clauses) @ self.embed([stratum.topic])[0]
        score_by_clause = dict(zip(all_clauses, scores + self.score_sentiment(stratum, all_clauses), strict=True))
        remarks = list(stratum.texts)
        for row, candidates in clauses_by_row.items():
            remarks[row] = max(candidates, key=score_by_clause.__getitem__, default=remarks[row])
        return remarks

    def _gives_a_reason(self, remark: str, stratum: Stratum) -> bool:
        """Return whether a remark has any word but the topic and a verdict. "The service is really bad" has none."""
        remark_words = words(self.product_names.masked(remark))
        if not remark_words and not remark.isascii():  # Thai and its like cannot be cut into words.
            return any(map(str.isalpha, remark))
        informative = singulars(filter(is_content_word, remark_words))
        return bool(informative - singulars(words(stratum.topic)))

    def _name(self, remarks: Iterable[str], stratum: Stratum, origin: np.ndarray, centroid: np.ndarray) -> str:
        """Choose a short, central clause that has the theme's sentiment. A shorter piece might lose a "not"."""
        names = []
        penalties = []
        for clause in chain.from_iterable(map(clauses, remarks)):
            name = grammar.OPENING.sub("", clause).rstrip(" .,;:!") or clause
            word_count = len(name.split())
            is_verdict = not self._gives_a_reason(name, stratum)
            names.append(name)
            penalties.append(0.025 * max(0, word_count - 6) + 0.1 * (word_count < 3) + 0.3 * is_verdict)
        scores = unit(self._embed_masked(names) - origin) @ centroid + 0.5 * self.score_sentiment(stratum, names)
        scores -= penalties
        return shortened(names[scores.argmax()], _MAX_NAME_LENGTH)

    def _embed_masked(self, texts: Iterable[str]) -> np.ndarray:
        return self.embed(self.product_names.embedder_inputs(texts))


class EmbeddingSentiment:
    """Scores sentiment by a regression on model-written opinions, for when there is no student."""

    def __init__(self, embed: Embed) -> None:
        texts, sentiments = zip(*general_opinions(np.random.default_rng(0)), strict=True)
        self.embed = embed
        self.classifier = LogisticRegression(C=10, max_iter=1000).fit(embed(texts), sentiments)

    def __call__(self, stratum: Stratum, texts: list[str]) -> np.ndarray:
        if not texts:
            return np.empty(0)
        return self.classifier.predict_proba(self.embed(texts))[:, SENTIMENTS.index(stratum.sentiment)]


def load_theme_finder(product_names: ProductNames, settings: Settings, model: Location | None) -> ThemeFinder:
    """Build the stage from the first embedder, which is the quick one, and the job's model if it has one."""
    embed = cached_embedder(settings.embedders[0], settings)
    if model:
        return ThemeFinder(embed, partial(_student_sentiment, Scorer(model)), product_names)
    return ThemeFinder(embed, EmbeddingSentiment(embed), product_names)


def _student_sentiment(scorer: Scorer, stratum: Stratum, texts: list[str]) -> np.ndarray:
    scores = scorer(texts, THRESHOLD)
    sentiment = SENTIMENTS.index(stratum.sentiment)
    if not stratum.category:
        return scores[:, 0, OVERALL][:, sentiment]
    scores = scores[:, scorer.manifest.columns.index(stratum.category)]
    return np.sqrt(scores[:, SCORE]) * scores[:, SENTIMENT][:, sentiment]
