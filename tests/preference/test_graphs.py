"""MultiSentPref's graphs and network, with spaCy's real English model."""

import math

import numpy as np
import pytest
import torch
from objectives import chain_graph
from safetensors.torch import load_file
from torch_geometric.nn import GATConv

from pcct_ray.models.training_loop import Training
from pcct_ray.preference.entities.mentions import Gazetteer
from pcct_ray.preference.multisentpref.gat import GatLayer, GraphClassification, MultiSentPref, positional_embedding
from pcct_ray.preference.multisentpref.graphs import (
    COREFERENCE,
    EDGE_TYPES,
    Graph,
    GraphBuilder,
    PairIndex,
    graphs_in,
    index_pairs,
    masked_sentences,
    split_words,
)
from pcct_ray.preference.multisentpref.parsers import pronoun_chains
from pcct_ray.preference.pairs import MIRRORED, A, B, Pair
from pcct_ray.preference.settings import GAT_FILE, PreferenceManifest, PreferenceSettings

TEXT = "Old Mill beats Ivy. It isn't cheap. I love the Mill."
KNOWN = Gazetteer({"Old Mill": ["the Mill"]})


@pytest.fixture(scope="module")
def builder(spacy_model, tiny_lm):
    return GraphBuilder(tiny_lm, PreferenceSettings(parser="spacy"), KNOWN)


def test_a_mention_is_one_masked_word():
    entities = ["Ivy", "Old Mill"]
    assert masked_sentences(TEXT, split_words(TEXT, KNOWN.find(TEXT, entities), entities)) == [
        *(["entityB", "beats", "entityA", "."], ["It", "is", "n't", "cheap", "."], ["I", "love", "entityB", "."])
    ]


def test_a_pronoun_takes_the_last_mention_if_it_is_near():
    sentences = [["it", "entityA", "entityB", "its"], ["They"], ["it"], ["entityA", "it"]]
    assert pronoun_chains(sentences) == [[2, 3, 4], [6, 7]]


def test_the_graph_of_a_text(builder):
    texts, places = index_pairs([Pair(TEXT, "Old Mill", "Ivy"), Pair("No names.", "x", "y"), Pair(TEXT, "Ivy", "Oak")])
    assert places == [(0, 2, 0), (1, 0, 1), (0, 0, 1)]
    graph, nothing = graphs_in(builder(texts))
    edges = {(first, second, EDGE_TYPES[kind]) for first, second, kind in graph.edges.tolist()}
    assert nothing is None
    assert edges >= {(1, 13, "root"), (5, 13, "root"), (10, 13, "root"), (0, 1, "nsubj"), (2, 1, "dobj")}
    assert edges >= {(6, 5, "neg"), (2, 4, "coreference"), (0, 11, "synonym")}
    assert len(edges) == 13 + 2
    assert (np.flatnonzero(graph.named == 0).tolist(), np.flatnonzero(graph.referred == 0).tolist()) == ([2], [2, 4])

    ids = builder.tokens.tokenizer(TEXT, return_tensors="pt")
    pieces = len(builder.tokens.plain(["Old Mill"])[0])
    expected = builder.model(**ids).last_hidden_state[0, 1 : 1 + pieces].mean(0)
    torch.testing.assert_close(torch.tensor(graph.features[0]).float(), expected, atol=2e-3, rtol=2e-3)


@pytest.mark.parametrize("repeats", [60, 2000])
def test_a_mention_far_past_the_encoders_window_has_features(builder, repeats):
    [graph] = builder.graphs(index_pairs([Pair("We will be back. " * repeats + "Ivy wins.", "Ivy", "Oak")])[0])
    assert np.abs(graph.features[graph.named == 0]).sum() > 0


def test_positions_are_the_papers():
    expected = [math.sin(3), math.cos(3), math.sin(3 / 100), math.cos(3 / 100)]
    assert positional_embedding(torch.tensor([3]), 4)[0].tolist() == pytest.approx(expected, abs=1e-6)


def test_a_layer_gives_what_pygs_own_does():
    torch.manual_seed(0)
    ours, theirs = (kind(12, 4, 3, add_self_loops=False, edge_dim=5) for kind in (GatLayer, GATConv))
    theirs.load_state_dict(ours.state_dict())
    graph = torch.randn(9, 12), torch.randint(9, (2, 40)), 3 * torch.randn(40, 5)
    torch.testing.assert_close(ours(*graph), theirs(*graph))
    for layer in (ours, theirs):
        layer(*graph).square().sum().backward()
    torch.testing.assert_close(*([weight.grad for weight in layer.parameters()] for layer in (ours, theirs)))


def network(**settings):
    torch.manual_seed(0)
    return MultiSentPref(8, PreferenceSettings.build({"preset": "paper"} | settings)).eval()


def test_the_network_has_the_papers_shape_and_zeros_for_an_absent_entity():
    gat = network()
    assert [(layer.heads, layer.heads * layer.out_channels) for layer in gat.layers] == [(6, 300)] * 20
    seen = []
    gat.exit.register_forward_pre_hook(lambda _module, inputs: seen.append(inputs[0]))
    graph = chain_graph(0, (0, -1, 0, -1))
    gat([graph, None], [PairIndex(0, 0, 1), PairIndex(1, 0, 1)])
    torch.testing.assert_close(seen[0][0, :300], gat._node_states([graph])[[0, 2]].mean(0))
    assert not seen[0][0, 300:].any()
    assert not seen[0][1].any()


def test_a_pair_that_is_labelled_in_one_order_is_learned_in_both():
    torch.manual_seed(0)
    settings = PreferenceSettings(preset="paper", layers=1, width=12, batch_size=4, learning_rate=0.05)
    graphs, places = list(map(chain_graph, range(4))), [PairIndex(text, 0, 1) for text in range(4)]
    objective = GraphClassification(PreferenceManifest(settings, {}), graphs, places, [A] * 4)
    list(Training(objective, settings.schedule(40)).steps())
    logits = objective.network.eval()(graphs, [*places, *(PairIndex(text, 1, 0) for text in range(4))])
    assert logits.argmax(1).tolist() == [A] * 4 + [B] * 4


def test_averaging_both_orders_gives_their_mean_and_mirrors_a_swap():
    gat, graphs = network(layers=2), [chain_graph(0), chain_graph(1, (0, -1, -1))]
    pairs, swapped = [PairIndex(text, 0, 1) for text in (0, 1)], [PairIndex(text, 1, 0) for text in (0, 1)]
    one_order, other_order = gat(graphs, pairs), gat(graphs, swapped)[:, MIRRORED]
    assert not torch.allclose(one_order, other_order)
    gat.average_both_orders()
    torch.testing.assert_close(gat(graphs, pairs), (one_order + other_order) / 2)
    torch.testing.assert_close(gat(graphs, swapped)[:, MIRRORED], gat(graphs, pairs))


def test_a_saved_network_mirrors_a_swap(tiny_lm, tmp_path):
    settings = PreferenceSettings(preset="paper", encoder=tiny_lm, layers=1, width=12)
    graphs, orders = [chain_graph(0)], [PairIndex(0, 0, 1), PairIndex(0, 1, 0)]
    GraphClassification(PreferenceManifest(settings, {}), graphs, orders[:1], [A]).export(tmp_path)
    saved = MultiSentPref(8, settings).eval()
    saved.load_state_dict(load_file(tmp_path / GAT_FILE))
    one_order, other_order = saved(graphs, orders)
    torch.testing.assert_close(one_order, other_order[MIRRORED])


def test_graphs_in_one_batch_do_not_touch():
    gat, graphs = network(layers=3), [chain_graph(0), chain_graph(1, (1, 0, -1))]
    torch.testing.assert_close(
        gat(graphs, [PairIndex(0, 0, 1), PairIndex(1, 0, 1)])[1], gat(graphs, [PairIndex(1, 0, 1)])[0]
    )


def test_coreference_and_positions_can_each_be_switched_off():
    plain, place = chain_graph(0), [PairIndex(0, 0, 1)]
    linked = Graph(
        plain.features, np.vstack([plain.edges, [0, 2, COREFERENCE]]), plain.named, np.array([0, -1, 0, 1, -1])
    )
    full, ablated = network(layers=2), network(layers=2, coreference=False)
    assert torch.equal(ablated([linked], place), full([plain], place))
    assert not torch.allclose(full([linked], place), full([plain], place))
    shifted = Graph(
        plain.features + positional_embedding(torch.arange(5), 8).numpy(), plain.edges, plain.named, plain.named
    )
    torch.testing.assert_close(network(layers=2, positions=False)([shifted], place), full([plain], place))
