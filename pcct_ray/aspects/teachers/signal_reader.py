"""The stage in which the ensemble's models read a bounded sample."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from pcct_ray.aspects.english.phrases import opinion_hypotheses
from pcct_ray.aspects.pcct.mask_filler import MaskFiller
from pcct_ray.aspects.settings import SMALL, Settings
from pcct_ray.aspects.teachers import naming
from pcct_ray.aspects.teachers.label_model import embedding_score
from pcct_ray.aspects.teachers.signals import Signals
from pcct_ray.aspects.teachers.small_models import CalibratedEntailment, cached_embedder
from pcct_ray.corpus.categories import Category
from pcct_ray.corpus.emoji_words import spelt_out
from pcct_ray.corpus.text import clauses, words

_WORTH_AN_OPINION = -2.0
_POINTING = 3
"""An instruction-tuned model that is told "waiter review" answers "service", so its subject must be the whole thing."""


class SignalReader:
    """Takes blocks with the columns `text` and `given`, and returns the Signals of `share` of their rows.

    `given` holds the categories of a user's example, which is always read. It is null for any other text.
    With no `templates`, the masked language model is left out.
    """

    def __init__(
        self, categories: list[Category], probe: list[str], share: float, templates: Sequence[str], settings: Settings
    ) -> None:
        self.categories, self.share, self.templates, self.settings = categories, share, templates, settings
        self.embedders = [cached_embedder(name, settings) for name in settings.embedders]
        self.entailment = CalibratedEntailment(settings)
        self.filler = MaskFiller(settings.prompt_model) if templates else None
        quick = self.embedders[0]
        self.subject = self._subject(probe) if settings.subject is None else settings.subject
        self.prototypes = [naming.prototypes(categories, self.subject, embed) for embed in self.embedders]
        self.words = _WordMatcher(categories, probe, quick)

    def __call__(self, block: pa.Table) -> pa.Table:
        first = self.embedders[0](list(map(spelt_out, block["text"].to_pylist())))
        rows, even = self._worth_reading(first @ self.prototypes[0].T, block["given"].is_valid().to_numpy())
        block = block.take(rows)
        written = block["text"].to_pylist()
        texts = list(map(spelt_out, written))
        embeddings = [first[rows], *(embed(texts) for embed in self.embedders[1:])]
        similarity = np.stack([found @ names.T for found, names in zip(embeddings, self.prototypes, strict=True)], -1)
        word, clause = self.words.nearest(texts), self._clause_gain(texts, similarity[..., 0])
        entailment = self._entailment(texts, embedding_score(similarity + clause[..., None], word))
        wanted = entailment > _WORTH_AN_OPINION
        for row, given in enumerate(block["given"].to_pylist()):
            wanted[row, given or []] = True
        signals = Signals(
            text=np.array(written, dtype=object),
            embedding=np.hstack(embeddings),
            similarity=similarity,
            clause=clause,
            word=word,
            entailment=entailment,
            opinion=self._opinion(texts, wanted),
            overall=self._overall_opinion(texts, wanted.sum(1) == 0),
            predicted=self._predicted(texts),
            named=np.array([[bool(category.pattern.search(text)) for category in self.categories] for text in texts]),
            even=np.isin(rows, even),
        )
        table = signals.to_table().append_column("subject", pa.array([self.subject] * len(texts)))
        return table.append_column("nli_works", pa.array([self.entailment.works] * len(texts)))

    def _subject(self, probe: list[str]) -> str:
        if self.settings.has_multilingual_models:
            return naming.find_subject_by_meaning(probe, self.categories, self.embedders[0])
        pointing = 1 if self.settings.teacher == SMALL else _POINTING
        return naming.find_subject(probe, self.categories, self.embedders[0], pointing)

    def _predicted(self, texts: list[str]) -> np.ndarray:
        if self.filler is None:
            return np.full((len(texts), 1, 1), "", dtype=object)
        words = [self.filler.after_prompt(texts, template, self.settings.top_k) for template in self.templates]
        return np.stack(words, 1)

    def _worth_reading(self, similarity: np.ndarray, required: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows to read, and the half of them that was drawn evenly.

        The other half are the nearest to each category in turn, so that rare ones are met too.
        """
        optional = np.flatnonzero(~required)
        count = min(len(optional), max(1, round(self.share * len(optional))))
        even, rest = optional[: -(-count // 2)], optional[-(-count // 2) :]
        nearest, score = similarity[rest].argmax(1), similarity[rest].max(1)
        turn = ((nearest[:, None] == nearest) & (score[:, None] < score)).sum(1)
        sought = rest[np.lexsort((-score, turn))[: count // 2]]
        return np.sort(np.concatenate([np.flatnonzero(required), even, sought])), optional if self.share == 1 else even

    def _clause_gain(self, texts: list[str], whole: np.ndarray) -> np.ndarray:
        """A sentence's second and third subjects show far better in its clauses than in the whole."""
        parts = [(row, clause) for row, text in enumerate(texts) for clause in clauses(text) if clause != text]
        nearest = whole.copy()
        cosines = self.embedders[0]([clause for _, clause in parts]) @ self.prototypes[0].T
        np.maximum.at(nearest, np.array([row for row, _ in parts], int), cosines)
        return nearest - whole

    def _entailment(self, texts: list[str], likelihood: np.ndarray) -> np.ndarray:
        """Only each text's few likeliest categories are asked about, so the cost does not grow with their number."""
        # Told of the subject, the multilingual model entails every category from any mention of that.
        subject = "" if self.settings.has_multilingual_models else self.subject
        topics = [naming.topics(category, subject) for category in self.categories]
        likeliest = np.argsort(-likelihood, axis=1, kind="stable")[:, : self.settings.candidates]
        asked = [
            (row, column, topic) for row, found in enumerate(likeliest) for column in found for topic in topics[column]
        ]
        rows, columns, about = zip(*asked, strict=True)
        hypotheses = [self.settings.hypothesis.replace("{}", topic) for topic in about]
        found = np.full(likelihood.shape, np.nan, np.float32)
        np.fmax.at(found, (rows, columns), self.entailment([texts[row] for row in rows], hypotheses))
        return found

    def _opinion(self, texts: list[str], wanted: np.ndarray) -> np.ndarray:
        rows, columns = np.nonzero(wanted)
        found = np.full((*wanted.shape, 2), np.nan, np.float32)
        for side in range(2):
            hypotheses = [opinion_hypotheses(self.categories[column].phrase)[side] for column in columns]
            found[rows, columns, side] = self.entailment([texts[row] for row in rows], hypotheses)
        return found

    def _overall_opinion(self, texts: list[str], wanted: np.ndarray) -> np.ndarray:
        asked = [texts[row] for row in np.flatnonzero(wanted)]
        found = np.full((len(texts), 2), np.nan, np.float32)
        for side, hypothesis in enumerate(opinion_hypotheses(None)):
            found[wanted, side] = self.entailment(asked, [hypothesis] * len(asked))
        return found


class _WordMatcher:
    """A sentence's embedding blurs a category that gets only a word or two of it. Its words, one by one, do not."""

    def __init__(self, categories: list[Category], probe: list[str], embed: naming.Embed) -> None:
        anchors = [naming.anchors(category) for category in categories]
        phrases = [phrase for found in anchors for phrase in found]
        common = list(dict.fromkeys(word for text in probe for word in words(text)))[:500]
        self.embed, self.centre = embed, embed(common or phrases).mean(0)
        self.anchors = naming.unit(embed(phrases) - self.centre)
        self.starts = np.cumsum([0, *map(len, anchors[:-1])])

    def nearest(self, texts: list[str]) -> np.ndarray:
        used = list(map(words, texts))
        index = {word: row for row, word in enumerate(dict.fromkeys(word for found in used for word in found))}
        cosines = naming.unit(self.embed(list(index)) - self.centre) @ self.anchors.T
        by_anchor = np.stack([cosines[[index[word] for word in found]].max(0, initial=0) for found in used])
        return np.maximum.reduceat(by_anchor, self.starts, axis=1)
