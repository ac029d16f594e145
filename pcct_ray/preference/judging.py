"""The stage that labels tables of pairs."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from pcct_ray.models.folders import damaged
from pcct_ray.models.pretrained import best_device
from pcct_ray.preference.cross_encoder import CrossEncoderJudge
from pcct_ray.preference.manifest import GAT_FILE, PreferenceManifest
from pcct_ray.preference.mentions import Gazetteer
from pcct_ray.preference.multisentpref.graph_builder import GraphBuilder, distinct_texts
from pcct_ray.preference.pairs import LABELS, NONE, Pair, decide, pairs_in
from pcct_ray.preference.passages import evidence, renamed
from pcct_ray.preference.questions import Answers, own_words
from pcct_ray.preference.served import answer_for
from pcct_ray.runs.storage import Location

Judge = Callable[[Sequence[Pair]], np.ndarray]


class PairLabeller:
    """Adds `label`, the three probabilities and `category`.

    Args:
        manifest: The settings and the synonyms.
        model: A trained model. Without one, the encoder is used untrained.
        aspects: A stage that gives a table of `text` its `category`.
        answers: A teacher's, which stand.
        in_threads: Whether the pairs were found in threads.
    """

    def __init__(
        self,
        manifest: PreferenceManifest,
        model: Location | None,
        aspects: Callable[[pa.Table], pa.Table] | None,
        answers: Answers | None = None,
        in_threads: bool = False,
    ) -> None:
        self.answers, self.in_threads = answers or Answers(), in_threads
        self.gazetteer = Gazetteer(manifest.synonyms)
        self.judge = load_judge(manifest, model, self.gazetteer, self.answers)
        self.aspects = aspects

    def __call__(self, table: pa.Table) -> pa.Table:
        pairs = pairs_in(table)
        found = self._probabilities(pairs)
        if self.in_threads:
            found[self._bystanders(pairs, decide(found))] = np.eye(len(LABELS))[NONE]
        table = table.append_column("label", pa.array(LABELS).take(decide(found)))
        for name, column in zip(LABELS, found.T, strict=True):
            table = table.append_column(f"p_{name}", pa.array(column, pa.float32()))
        return table.append_column("category", self._categories(pairs))

    def _probabilities(self, pairs: Sequence[Pair]) -> np.ndarray:
        taught = [answer_for(pair, self.answers.by_pair) for pair in pairs]
        found = np.eye(len(LABELS), dtype=np.float32)[[label or 0 for label in taught]]
        if rest := [row for row, label in enumerate(taught) if label is None]:
            found[rest] = self.judge([pairs[row] for row in rest])
        return found

    def _bystanders(self, pairs: Sequence[Pair], labels: np.ndarray) -> list[int]:
        """Return the rows that an unnamed entity wins, though the post names a rival. "A beats B" is no vote for C."""
        paired: dict[str, set[str]] = {}
        for text, a, b in pairs:
            paired.setdefault(text, set()).update((a, b))
        named = {}
        for text, entities in paired.items():
            named[text] = {found.entity for found in self.gazetteer.find(own_words(text), among=entities)}
        rows = []
        for row, ((text, *sides), label) in enumerate(zip(pairs, labels, strict=True)):
            if label != NONE and sides[label] not in named[text] and len(named[text]) > 1:
                rows.append(row)
        return rows

    def _categories(self, pairs: Sequence[Pair]) -> pa.Array:
        """Of the sentences that make the comparison, without the names, which are no guide to its subject."""
        if self.aspects is None:
            return pa.nulls(len(pairs), pa.string())
        sentences = [evidence(pair, self.gazetteer) for pair in pairs]
        unnamed = [
            renamed(text, self.gazetteer.find(text, [a, b]), {a: "it", b: "it"})
            for text, (_, a, b) in zip(sentences, pairs, strict=True)
        ]
        return self.aspects(pa.table({"text": unnamed}))["category"]


def load_judge(
    manifest: PreferenceManifest, model: Location | None, gazetteer: Gazetteer, answers: Answers | None = None
) -> Judge:
    settings, taught = manifest.settings, answers.by_question if answers else None
    if model is None:
        return CrossEncoderJudge(settings.encoder, gazetteer, settings.passage, taught)
    with model.local_folder() as folder:
        if settings.preset == "default":
            judge = CrossEncoderJudge(str(folder / "encoder"), gazetteer, settings.passage, taught)
            judge.network.eval()  # It is loaded now, since the folder may be a temporary copy.
            return judge
        try:
            return _GraphJudge(folder, manifest, gazetteer)
        except (SafetensorError, RuntimeError):
            raise damaged(model) from None


class _GraphJudge:
    def __init__(self, folder: Path, manifest: PreferenceManifest, gazetteer: Gazetteer) -> None:
        from pcct_ray.preference.multisentpref.gat import MultiSentPref  # PyG takes seconds to import.

        self.builder = GraphBuilder(str(folder / "encoder"), manifest.settings, gazetteer)
        self.network = MultiSentPref(self.builder.model.config.hidden_size, manifest.settings)
        self.network.load_state_dict(load_file(folder / GAT_FILE))
        self.network.to(best_device()).eval()

    @torch.no_grad()
    def __call__(self, pairs: Sequence[Pair]) -> np.ndarray:
        texts, places = distinct_texts(pairs)
        return self.network(self.builder.graphs(texts), places).softmax(1).cpu().numpy()
