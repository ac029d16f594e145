"""Small instances of each training objective."""

import numpy as np

from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.pcct.objectives import ConstrainedClustering, MaskedLanguageModelling
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.soft_labels import SoftLabels
from pcct_ray.aspects.student.distillation import Distillation
from pcct_ray.corpus.labels.categories import parse_categories
from pcct_ray.preference.judges.cross_encoder import FineTuning, training_examples
from pcct_ray.preference.multisentpref.gat import GraphClassification
from pcct_ray.preference.multisentpref.graphs import Graph, PairIndex
from pcct_ray.preference.pairs import Pair
from pcct_ray.preference.settings import PreferenceManifest, PreferenceSettings

TEXTS = [
    "the soup was cold",
    "rude staff",
    "we waited an hour for the bill and nobody came",
    "great food",
    "the room is lovely",
    "our waiter was kind",
    "we will be back",
]
LABELS = [0, 1, -1, 0, -1, -1, 1]


def manifest(network, window=32):
    return Manifest(
        network=network,
        categories=parse_categories("staff,food"),
        keywords={"food": ["soup", "food", "pizza"], "staff": ["waiter", "service"]},
        window=window,
        template=Settings.template,
    )


def clustering(encoder, **settings):
    marks = np.array(LABELS)[:, None] == np.arange(2)
    return ConstrainedClustering(encoder, manifest("prompt"), TEXTS, marks, Settings(**{"steps": 5} | settings))


def masked_lm(encoder):
    return MaskedLanguageModelling(TEXTS, Settings(encoder=encoder))


def distillation(encoder):
    soft_labels = SoftLabels.certain(TEXTS, [{} if label < 0 else {label: 2 * label} for label in LABELS], 2)
    return Distillation(manifest("student"), soft_labels, encoder)


def cross_encoder(encoder):
    saved = PreferenceManifest(PreferenceSettings(encoder=encoder), {})
    pairs = [Pair(f"{text} at Ivy and at Elm", "Elm", "Ivy") for text in TEXTS]
    return FineTuning(saved, training_examples(pairs, [label % 3 for label in LABELS], saved))


def chain_graph(seed, named=(0, -1, -1, 1, -1)):
    """Words in a row, each joined to the next."""
    edges = np.array([(node, node + 1, 5 + node) for node in range(len(named) - 1)])
    return Graph(np.random.default_rng(seed).normal(size=(len(named), 8)), edges, np.array(named), np.array(named))


def gat(_encoder):
    saved = PreferenceManifest(PreferenceSettings(preset="paper", layers=2, width=12), {})
    graphs = [None, *map(chain_graph, range(6))]
    return GraphClassification(
        saved, graphs, [PairIndex(text, 0, 1) for text in range(7)], [label % 3 for label in LABELS]
    )
