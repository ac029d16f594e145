"""MultiSentPref's graph of a text (section 4 of the paper), and the stage that builds it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch

from pcct_ray.corpus.text.segments import sentence_spans
from pcct_ray.models.pretrained import best_device, load_pretrained
from pcct_ray.models.runtime import float32, in_batches, pad_batch
from pcct_ray.preference.entities.mentions import Gazetteer, Mention
from pcct_ray.preference.multisentpref.parsers import MASK, Parse, Sentences, load_parser
from pcct_ray.preference.pairs import Pair, entities_by_text
from pcct_ray.preference.passages import select_passages
from pcct_ray.preference.settings import PreferenceSettings

# Universal Dependencies, then the labels that only spaCy's English models use. The order is part of a model's format.
EDGE_TYPES = """
    dep self root coreference synonym
    acl advcl advmod amod appos aux case cc ccomp clf compound conj cop csubj det discourse dislocated expl fixed flat
    goeswith iobj list mark nmod nsubj nummod obj obl orphan parataxis punct reparandum vocative xcomp
    acomp agent attr auxpass csubjpass dative dobj intj meta neg npadvmod nsubjpass oprd pcomp pobj poss preconj predet
    prep prt quantmod relcl
""".split()  # noqa: SIM905
UNKNOWN_DEPENDENCY, SELF, ROOT, COREFERENCE, SYNONYM = range(5)
NO_ENTITY = -1

_EDGE_TYPE_NUMBERS = {name: number for number, name in enumerate(EDGE_TYPES)}
_WORD = re.compile(
    r"\w+(?=n['\u2019]t\b)|n['\u2019]t\b|['\u2019](?:s|re|ve|ll|d|m)\b|\w+(?:[.,]\d+)*|\S", re.IGNORECASE
)
_MAX_SENTENCE_WORDS = 150
_MAX_TEXT_LENGTH = 8000  # Coreference takes memory as the square of the length.
_NUMBERS = pa.list_(pa.int32())
_SCHEMA = pa.schema({"features": pa.large_binary(), "edges": _NUMBERS, "named": _NUMBERS, "referred": _NUMBERS})


class PairIndex(NamedTuple):
    """A pair as numbers: its text among the distinct texts, and its two entities among that text's."""

    text: int
    a: int
    b: int


class Word(NamedTuple):
    start: int
    end: int
    entity: int = NO_ENTITY


@dataclass(frozen=True)
class Graph:
    """A text's graph, with a node for each word or mention, and last the dummy root.

    Attributes:
        features: A row for each node.
        edges: Rows of (node, node, type). Each stands for both directions.
        named: The entity that each node names, or NO_ENTITY.
        referred: The same, with the words that coreference links to a mention.
    """

    features: np.ndarray
    edges: np.ndarray
    named: np.ndarray
    referred: np.ndarray

    def __len__(self) -> int:
        return len(self.named)


def index_pairs(pairs: Sequence[Pair]) -> tuple[pa.Table, list[PairIndex]]:
    """Return each distinct `text` with all the `entities` that it is paired with, and where each pair lies in those."""
    entities = {}
    rows = {}
    for row, (text, names) in enumerate(entities_by_text(pairs).items()):
        entities[text] = sorted(names)
        rows[text] = row
    indices = [PairIndex(rows[text], entities[text].index(a), entities[text].index(b)) for text, a, b in pairs]
    return pa.table({"text": list(entities), "entities": list(entities.values())}), indices


class GraphBuilder:
    """Turns the texts of `index_pairs` into graphs. A text that names no entity needs no graph, and gets None."""

    def __init__(self, encoder: str, settings: PreferenceSettings, gazetteer: Gazetteer) -> None:
        self.gazetteer = gazetteer
        self.parser = load_parser(settings.parser, settings.parser_model)
        model, self.tokens = load_pretrained(encoder, "encoder")
        self.model = model.to(best_device())

    def __call__(self, table: pa.Table) -> pa.Table:
        """Return the graphs as rows to store, which `graphs_in` reads."""
        rows = []
        for graph in self.graphs(table):
            row = {}
            if graph:
                features = graph.features.astype(np.float16).tobytes()
                row = vars(graph) | {"features": features, "edges": graph.edges.ravel()}
            rows.append(row)
        return pa.Table.from_pylist(rows, _SCHEMA)

    @torch.no_grad()
    def graphs(self, table: pa.Table) -> list[Graph | None]:
        rows = []
        texts = []
        words = []
        for row, record in enumerate(table.to_pylist()):
            text = record["text"]
            mentions = self.gazetteer.find(text, record["entities"])
            if not mentions:
                continue
            if len(text) > _MAX_TEXT_LENGTH:
                spellings = {text[start:end] for start, end, _ in mentions}
                text = select_passages(text, list(spellings), _MAX_TEXT_LENGTH)[-1]
                mentions = self.gazetteer.find(text, record["entities"])
            rows.append(row)
            texts.append(text)
            words.append(split_words(text, mentions, record["entities"]))

        # Every stage runs under bf16 on a GPU, but Stanza hands its scores to NumPy, which has no such type.
        with float32(self.model.device):
            parses = self.parser(list(map(masked_sentences, texts, words)))
        graphs: list[Graph | None] = [None] * len(table)
        for row, text_words, parse, features in zip(rows, words, parses, self._embed(texts, words), strict=True):
            graphs[row] = build_graph(text_words, parse, features)
        return graphs

    def _embed(self, texts: list[str], words: list[list[Word]]) -> list[np.ndarray]:
        """Return the features of each text's words: the mean over a word's pieces, read a window at a time."""
        if not texts:
            return []
        tokens = self.tokens
        pieces = tokens.tokenizer(
            texts, add_special_tokens=False, split_special_tokens=True, return_offsets_mapping=True
        )
        room = tokens.limit - len(tokens.opening) - len(tokens.closing)
        first_words = np.cumsum([0, *map(len, words)])  # Words are numbered through all the texts.
        windows = []
        words_in_window = []
        for row, ids in enumerate(pieces["input_ids"]):
            word_numbers = first_words[row] + _word_of_each_piece(words[row], pieces["offset_mapping"][row])
            for start in range(0, len(ids), room):
                windows.append([*tokens.opening, *ids[start : start + room], *tokens.closing])
                words_in_window.append(word_numbers[start : start + room])

        def encode(group: np.ndarray) -> np.ndarray:
            batch = pad_batch([windows[index] for index in group], tokens.pad, self.model.device)
            return self.model(**batch).last_hidden_state[:, len(tokens.opening) :].float().cpu().numpy()

        sums = np.zeros((first_words[-1], self.model.config.hidden_size), np.float32)
        counts = np.zeros((first_words[-1], 1))
        for group, hidden in in_batches(encode, list(map(len, windows)), self.model.device):
            for index, states in zip(group, hidden, strict=True):
                word_numbers = words_in_window[index]
                np.add.at(sums, word_numbers, states[: len(word_numbers)])
                np.add.at(counts, word_numbers, 1)
        return np.split(sums / counts.clip(1), first_words[1:-1])


def graphs_in(table: pa.Table) -> list[Graph | None]:
    graphs: list[Graph | None] = [None] * len(table)
    for number, row in enumerate(table.to_pylist()):
        if row["features"]:
            features = np.frombuffer(row["features"], np.float16).reshape(len(row["named"]), -1)
            edges = np.array(row["edges"], np.int64).reshape(-1, 3)
            graphs[number] = Graph(features, edges, np.array(row["named"]), np.array(row["referred"]))
    return graphs


def split_words(text: str, mentions: Sequence[Mention], entities: Sequence[str]) -> list[Word]:
    """Return the text's words. A mention is one word, and has its entity's index among the `entities`."""
    words = []
    position = 0
    for start, end, entity in mentions:
        words += _plain_words(text, position, start)
        words.append(Word(start, end, entities.index(entity)))
        position = end
    return words + _plain_words(text, position, len(text))


def masked_sentences(text: str, words: Sequence[Word]) -> Sentences:
    """Return what the parser reads, with entityA, entityB and so on for the mentions."""
    sentence_starts = {start for start, _ in sentence_spans(text)}
    sentences: Sentences = []
    for start, end, entity in words:
        if not sentences or start in sentence_starts or len(sentences[-1]) == _MAX_SENTENCE_WORDS:
            sentences.append([])
        form = text[start:end] if entity == NO_ENTITY else MASK + ascii_uppercase[entity % len(ascii_uppercase)]
        sentences[-1].append(form)
    return sentences


def build_graph(words: Sequence[Word], parse: Parse, features: np.ndarray) -> Graph:
    """Return the graph with a text's dependency, root, coreference and synonym edges."""
    root = len(words)
    entities = [word.entity for word in words]
    named = np.array([*entities, NO_ENTITY])
    edges = []
    for node, (head, relation) in enumerate(zip(parse.heads, parse.relations, strict=True)):
        if head < 0:
            edges.append((node, root, ROOT))
        else:
            edges.append((node, head, _EDGE_TYPE_NUMBERS.get(relation.partition(":")[0], UNKNOWN_DEPENDENCY)))

    referred = named.copy()
    for nodes in parse.chains:
        edges += _chain_edges(nodes, COREFERENCE)
        chain_entities = set(named[nodes]) - {NO_ENTITY}
        if len(chain_entities) == 1:
            referred[nodes] = chain_entities.pop()
    for entity in sorted(set(entities) - {NO_ENTITY}):
        edges += _chain_edges(np.flatnonzero(named == entity).tolist(), SYNONYM)
    root_features = np.zeros_like(features[:1])
    return Graph(np.vstack([features, root_features]), np.array(edges), named, referred)


def _plain_words(text: str, start: int, end: int) -> list[Word]:
    return [Word(*match.span()) for match in _WORD.finditer(text, start, end)]


def _word_of_each_piece(words: Sequence[Word], piece_spans: Sequence[tuple[int, int]]) -> np.ndarray:
    """Return, for each of the tokenizer's pieces, the last word that starts before the piece ends."""
    word_starts = [word.start for word in words]
    piece_ends = np.reshape(piece_spans, (-1, 2))[:, 1]
    return np.searchsorted(word_starts, piece_ends).clip(1) - 1


def _chain_edges(nodes: Sequence[int], edge_type: int) -> list[tuple[int, int, int]]:
    return [(first, second, edge_type) for first, second in pairwise(nodes)]
