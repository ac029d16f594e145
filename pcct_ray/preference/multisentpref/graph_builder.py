"""The stage that turns texts into graphs: parsing them, and embedding their words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch

from pcct_ray.models.batches import in_batches, pad_batch
from pcct_ray.models.pretrained import best_device, load_pretrained
from pcct_ray.preference.mentions import Gazetteer
from pcct_ray.preference.multisentpref.graph import SCHEMA, Graph, Word, build_graph, masked, split_words
from pcct_ray.preference.multisentpref.parsers import load_parser
from pcct_ray.preference.pairs import Pair
from pcct_ray.preference.passages import passages
from pcct_ray.preference.settings import PreferenceSettings

# Coreference takes memory as the square of the length, so of a longer text only the passages with mentions are read.
_LONGEST_TEXT = 8000


class Place(NamedTuple):
    """Where a pair lies among the distinct texts: its text, and its two entities among that text's."""

    text: int
    a: int
    b: int


def distinct_texts(pairs: Sequence[Pair]) -> tuple[pa.Table, list[Place]]:
    """Each `text` once, with all the `entities` that it is paired with, so that it is parsed once."""
    entities: dict[str, set[str]] = {}
    for pair in pairs:
        entities.setdefault(pair.text, set()).update((pair.a, pair.b))
    ordered = {text: (row, sorted(names)) for row, (text, names) in enumerate(entities.items())}
    places = [
        Place(row, names.index(pair.a), names.index(pair.b)) for pair in pairs for row, names in [ordered[pair.text]]
    ]
    return pa.table({"text": list(ordered), "entities": [names for _, names in ordered.values()]}), places


def graphs_in(table: pa.Table) -> list[Graph | None]:
    return [Graph.from_row(row) if row["features"] else None for row in table.to_pylist()]


class GraphBuilder:
    """A text that names no entity gets no graph, since the network would read nothing off it."""

    def __init__(self, encoder: str, settings: PreferenceSettings, gazetteer: Gazetteer) -> None:
        self.parser, self.gazetteer = load_parser(settings.parser, settings.parser_model), gazetteer
        model, self.tokens = load_pretrained(encoder, "encoder")
        self.model = model.to(best_device())

    def __call__(self, table: pa.Table) -> pa.Table:
        return pa.Table.from_pylist([graph.to_row() if graph else {} for graph in self.graphs(table)], SCHEMA)

    def graphs(self, table: pa.Table) -> list[Graph | None]:
        rows, texts, split = [], [], []
        for row, found in enumerate(table.to_pylist()):
            text, entities = found["text"], found["entities"]
            if mentions := self.gazetteer.find(text, entities):
                if len(text) > _LONGEST_TEXT:
                    spellings = sorted({text[start:end] for start, end, _ in mentions})
                    text = passages(text, spellings, _LONGEST_TEXT)[-1]
                    mentions = self.gazetteer.find(text, entities)
                rows.append(row)
                texts.append(text)
                split.append(split_words(text, mentions, entities))
        words = [[word for sentence in sentences for word in sentence] for sentences in split]
        parses = self.parser(list(map(masked, texts, split)))
        graphs = dict(zip(rows, map(build_graph, words, parses, self._features(texts, words)), strict=True))
        return [graphs.get(row) for row in range(len(table))]

    @torch.no_grad()
    def _features(self, texts: list[str], words: list[list[Word]]) -> list[np.ndarray]:
        """Each word's mean over its pieces in the original text, read a window at a time."""
        if not texts:
            return []
        tokens, device = self.tokens, self.model.device
        found = tokens.tokenizer(
            texts, add_special_tokens=False, split_special_tokens=True, return_offsets_mapping=True
        )
        room = tokens.limit - len(tokens.opening) - len(tokens.closing)
        cuts = [(row, at) for row, ids in enumerate(found["input_ids"]) for at in range(0, len(ids), room)]
        windows = [[*tokens.opening, *found["input_ids"][row][at : at + room], *tokens.closing] for row, at in cuts]

        def encode(group: np.ndarray) -> np.ndarray:
            batch = pad_batch([windows[index] for index in group], tokens.pad, device)
            return self.model(**batch).last_hidden_state[:, len(tokens.opening) :].float().cpu().numpy()

        sums = [np.zeros((len(found_words), self.model.config.hidden_size), np.float32) for found_words in words]
        owners = [
            np.searchsorted([word.start for word in found_words], [end for _, end in offsets]).clip(1) - 1
            for found_words, offsets in zip(words, found["offset_mapping"], strict=True)
        ]
        for group, hidden in in_batches(encode, list(map(len, windows)), device):
            for index, states in zip(group, hidden, strict=True):
                row, at = cuts[index]
                own = owners[row][at : at + room]
                np.add.at(sums[row], own, states[: len(own)])
        return [
            total / np.bincount(own, minlength=len(total)).clip(1)[:, None]
            for total, own in zip(sums, owners, strict=True)
        ]
