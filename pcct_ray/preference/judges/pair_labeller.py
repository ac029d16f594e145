"""The stage that labels tables of pairs."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
from safetensors import SafetensorError

from pcct_ray.models.folders import damaged_model_error
from pcct_ray.preference.entities.mentions import Gazetteer
from pcct_ray.preference.judges.cross_encoder import CrossEncoderJudge
from pcct_ray.preference.pairs import LABELS, NONE, Pair, decide, entities_by_text, pairs_in
from pcct_ray.preference.passages import Answers, comparing_sentences, replace_mentions, without_quotations
from pcct_ray.preference.settings import PreferenceManifest
from pcct_ray.runs.storage import Location

Judge = Callable[[Sequence[Pair]], np.ndarray]
"""Gives pairs the probabilities of LABELS."""

_NO_ANSWERS = Answers()
_ONE_HOT = np.eye(len(LABELS), dtype=np.float32)


class PairLabeller:
    """Adds `label`, the three probabilities and `category` to a table of pairs.

    Args:
        manifest: The settings and the synonyms.
        model: A trained model. Without one, the encoder is used untrained.
        categorise: A stage that gives a table of `text` its `category`.
        answers: What a teacher said.
        in_threads: Whether the pairs were found in threads.
    """

    def __init__(
        self,
        manifest: PreferenceManifest,
        model: Location | None,
        categorise: Callable[[pa.Table], pa.Table] | None,
        answers: Answers = _NO_ANSWERS,
        in_threads: bool = False,
    ) -> None:
        self.gazetteer = Gazetteer(manifest.synonyms)
        self.judge = load_judge(manifest, model, self.gazetteer, answers)
        self.categorise = categorise
        self.answers = answers
        self.in_threads = in_threads

    def __call__(self, table: pa.Table) -> pa.Table:
        pairs = pairs_in(table)
        probabilities = self._probabilities(pairs)
        # A thread implies entities that a post leaves out, but "A beats B" must not count as a win for C.
        if self.in_threads:
            probabilities[self._unearned_wins(pairs, decide(probabilities))] = _ONE_HOT[NONE]
        table = table.append_column("label", pa.array(LABELS).take(decide(probabilities)))
        for label, column in zip(LABELS, probabilities.T, strict=True):
            table = table.append_column(f"p_{label}", pa.array(column, pa.float32()))
        return table.append_column("category", self._categories(pairs))

    def _probabilities(self, pairs: Sequence[Pair]) -> np.ndarray:
        probabilities = np.zeros((len(pairs), len(LABELS)), np.float32)
        unanswered = {}
        for row, pair in enumerate(pairs):
            label = self.answers.server_label(pair)
            if label is None:
                unanswered[row] = pair
            else:
                probabilities[row] = _ONE_HOT[label]
        if unanswered:
            probabilities[list(unanswered)] = self.judge(list(unanswered.values()))
        return probabilities

    def _unearned_wins(self, pairs: Sequence[Pair], labels: np.ndarray) -> list[int]:
        """Return the rows whose winner the post does not name, though it names two or more other entities."""
        named = {}
        for text, entities in entities_by_text(pairs).items():
            mentions = self.gazetteer.find_known(without_quotations(text), entities)
            named[text] = {mention.entity for mention in mentions}
        rows = []
        for row, (text, *sides) in enumerate(pairs):
            if labels[row] != NONE and len(named[text]) > 1 and sides[labels[row]] not in named[text]:
                rows.append(row)
        return rows

    def _categories(self, pairs: Sequence[Pair]) -> pa.Array:
        """Return the category of each comparison. The names are left out, as they are no guide to its subject."""
        if self.categorise is None:
            return pa.nulls(len(pairs), pa.string())
        texts = []
        for pair in pairs:
            text = comparing_sentences(pair, self.gazetteer)
            mentions = self.gazetteer.find(text, [pair.a, pair.b])
            texts.append(replace_mentions(text, mentions, {pair.a: "it", pair.b: "it"}))
        return self.categorise(pa.table({"text": texts}))["category"]


def load_judge(
    manifest: PreferenceManifest, model: Location | None, gazetteer: Gazetteer, answers: Answers = _NO_ANSWERS
) -> Judge:
    """Return the saved model of either preset, or without one, the untrained cross-encoder."""
    settings = manifest.settings
    if model is None:
        return CrossEncoderJudge(settings.encoder, gazetteer, settings.passage, answers.by_question)
    with model.local_folder() as folder:
        if not settings.is_paper:
            judge = CrossEncoderJudge(str(folder / "encoder"), gazetteer, settings.passage, answers.by_question)
            judge.nli.model.eval()  # This loads it now, since the folder may be a temporary copy.
            return judge

        from pcct_ray.preference.multisentpref.gat import GraphJudge  # PyG takes seconds to import.

        try:
            return GraphJudge(folder, settings, gazetteer)
        except (SafetensorError, RuntimeError):
            raise damaged_model_error(model) from None
