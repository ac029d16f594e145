"""MultiSentPref's graph attention network: training it, choosing its depth, and judging pairs with it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_model
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, dropout, elu
from torch_geometric.nn import GATConv
from torch_geometric.typing import OptTensor
from torch_geometric.utils import scatter

from pcct_ray.models.pretrained import best_device, load_pretrained
from pcct_ray.models.runtime import float32, in_batches
from pcct_ray.models.training_loop import Objective, Training
from pcct_ray.preference.entities.mentions import Gazetteer
from pcct_ray.preference.multisentpref.graphs import (
    COREFERENCE,
    EDGE_TYPES,
    NO_ENTITY,
    SELF,
    Graph,
    GraphBuilder,
    PairIndex,
    graphs_in,
    index_pairs,
)
from pcct_ray.preference.pairs import LABELS, MIRRORED, Pair, decide
from pcct_ray.preference.settings import GAT_FILE, PreferenceManifest, PreferenceSettings
from pcct_ray.runs.parts import Parts

_EDGE_WIDTH = 16
_DROPOUT = 0.1


def positional_embedding(positions: Tensor, width: int) -> Tensor:
    """Return PE, where PE(pos, 2i) = sin(pos / 10000^(2i/d)), and PE(pos, 2i + 1) is the cosine."""
    angles = positions[:, None] / 10000 ** (torch.arange(0, width, 2, device=positions.device) / width)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, :width]


class GatLayer(GATConv):
    """PyG's layer, with two products taken in the other order, so that no edge needs a vector of the full width."""

    def edge_update(
        self, alpha_j: Tensor, alpha_i: Tensor, edge_attr: Tensor, index: Tensor, ptr: OptTensor, dim_size: int
    ) -> Tensor:
        projection = self.lin_edge.weight.view(self.heads, self.out_channels, -1)
        by_head = torch.einsum("hc,hce->eh", self.att_edge[0], projection)
        return super().edge_update(alpha_j + edge_attr @ by_head, alpha_i, None, index, ptr, dim_size)


class MultiSentPref(nn.Module):
    def __init__(self, feature_width: int, settings: PreferenceSettings) -> None:
        super().__init__()
        width = settings.width
        heads = settings.heads
        self.settings = settings
        self.entry = nn.Linear(feature_width, width)
        self.edge_types = nn.Embedding(len(EDGE_TYPES), _EDGE_WIDTH)
        norm = nn.LayerNorm if settings.residual else nn.Identity
        self.layers = nn.ModuleList()
        self.norms = nn.ModuleList([norm(width)])  # One before each layer, and one after the last.
        for _ in range(settings.layers):
            self.layers.append(GatLayer(width, width // heads, heads, add_self_loops=False, edge_dim=_EDGE_WIDTH))
            self.norms.append(norm(width))
        self.exit = nn.Linear(2 * width, len(LABELS))

    def forward(self, graphs: Sequence[Graph | None], pairs: Sequence[PairIndex]) -> Tensor:
        """Return each pair's logits from its two entities' mean node states. An entity that is not named has zeros."""
        device = self.exit.weight.device
        texts = []
        used_graphs = []
        for text in sorted({pair.text for pair in pairs}):
            if graph := graphs[text]:
                texts.append(text)
                used_graphs.append(graph)

        def encode(group: np.ndarray) -> dict[tuple[int, int], Tensor]:
            return self._mean_mentions(np.take(texts, group), [used_graphs[index] for index in group])

        means: dict[tuple[int, int], Tensor] = {}
        for _, group_means in in_batches(encode, list(map(len, used_graphs)), device):
            means |= group_means
        absent = torch.zeros(self.settings.width, device=device)
        rows = [torch.cat([means.get((text, a), absent), means.get((text, b), absent)]) for text, a, b in pairs]
        with float32(device):
            return self.exit(dropout(torch.stack(rows), _DROPOUT, self.training))

    @torch.no_grad()
    def average_both_orders(self) -> None:
        """Give every pair the mean of its logits in both orders, so that swapping a and b mirrors the answer."""
        weight, bias = self.exit.weight, self.exit.bias
        weight.copy_((weight + weight[MIRRORED].roll(self.settings.width, dims=1)) / 2)
        bias.copy_((bias + bias[MIRRORED]) / 2)

    def _mean_mentions(self, texts: np.ndarray, graphs: Sequence[Graph]) -> dict[tuple[int, int], Tensor]:
        """Return the mean of the nodes that mention an entity, by the numbers of the text and the entity."""
        hidden = self._node_states(graphs)
        node_keys = []
        for text, graph in zip(texts, graphs, strict=True):
            entities = graph.referred if self.settings.coreference else graph.named
            node_keys.append(np.column_stack([np.full(len(graph), text), entities]))
        all_keys = np.concatenate(node_keys)
        mentions = np.flatnonzero(all_keys[:, 1] != NO_ENTITY)
        keys, key_of_mention = np.unique(all_keys[mentions], axis=0, return_inverse=True)
        means = scatter(hidden[mentions].float(), torch.from_numpy(key_of_mention).to(hidden.device), reduce="mean")
        return dict(zip(map(tuple, keys.tolist()), means, strict=True))

    def _node_states(self, graphs: Sequence[Graph]) -> Tensor:
        """Return the last layer's state for every node of the graphs, one graph after another."""
        device = self.exit.weight.device
        stacked_features = np.concatenate([graph.features for graph in graphs])
        features = torch.from_numpy(stacked_features).to(device).float()
        if self.settings.positions:
            positions = torch.cat([torch.arange(len(graph)) for graph in graphs]).to(device)
            features = features + positional_embedding(positions, features.shape[1])
        edges = torch.from_numpy(self._directed_edges(graphs)).to(device)
        edge_index = edges[:, :2].T.contiguous()
        edge_features = self.edge_types(edges[:, 2])

        hidden = self.entry(dropout(features, _DROPOUT, self.training))
        for layer, norm in zip(self.layers, self.norms, strict=False):
            update = elu(layer(norm(hidden), edge_index, edge_features))
            # Scaled, so that a node's own word still counts after twenty layers of its neighbours'.
            hidden = hidden + update / len(self.layers) ** 0.5 if self.settings.residual else update
        return self.norms[-1](hidden)

    def _directed_edges(self, graphs: Sequence[Graph]) -> np.ndarray:
        """Return every edge in both directions, and one from each node to itself."""
        shifted_edges = []
        node_count = 0
        for graph in graphs:
            shifted_edges.append(graph.edges + np.array([node_count, node_count, 0]))
            node_count += len(graph)
        edges = np.concatenate(shifted_edges)
        if not self.settings.coreference:
            edges = edges[edges[:, 2] != COREFERENCE]
        nodes = np.arange(node_count)
        self_loops = np.column_stack([nodes, nodes, np.full(node_count, SELF)])
        return np.concatenate([edges, edges[:, [1, 0, 2]], self_loops])


class GraphClassification(Objective):
    def __init__(
        self, manifest: PreferenceManifest, graphs: Sequence[Graph | None], pairs: list[PairIndex], labels: list[int]
    ) -> None:
        super().__init__()
        self.manifest = manifest
        self.graphs = graphs
        self.pairs = pairs
        self.labels = torch.tensor(labels)
        self.size = len(pairs)
        any_graph = next(filter(None, graphs))
        self.network = MultiSentPref(any_graph.features.shape[1], manifest.settings).to(best_device())
        label_counts = self.labels.bincount(minlength=len(LABELS))
        # The measure is macro-F1, so the rarer labels count for more, by the root of their rarity.
        self.weights = label_counts.clamp_min(1).rsqrt()[self.labels]
        # The bias starts at the labels' log-frequencies, which it would otherwise take thousands of steps to learn.
        log_counts = (1 + label_counts).log()
        self.network.exit.bias.data.copy_(log_counts - log_counts.mean())

    def forward(self, batch: Tensor, share: slice, step: int) -> Tensor:
        """Return the loss of each pair in both orders, which costs no second pass over its graph."""
        rows = batch[share]
        pairs = [self.pairs[row] for row in rows.tolist()]
        swapped_pairs = [PairIndex(text, b, a) for text, a, b in pairs]
        logits = self.network(self.graphs, pairs + swapped_pairs)
        labels = torch.cat([self.labels[rows], torch.tensor(MIRRORED)[self.labels[rows]]]).to(logits.device)
        losses = cross_entropy(logits, labels, reduction="none").view(2, -1).mean(0)
        return losses @ self.weights[rows].to(logits.device) / self.weights[batch].sum()

    def export(self, folder: Path) -> None:
        """Save the network, and the untrained encoder too, so that the model needs no hub."""
        encoder, tokens = load_pretrained(self.manifest.settings.encoder, "encoder")
        encoder.save_pretrained(folder / "encoder")
        tokens.tokenizer.save_pretrained(folder / "encoder")
        self.network.average_both_orders()
        save_model(self.network, str(folder / GAT_FILE))
        self.manifest.save(folder)


@dataclass(frozen=True)
class StoredGraphs:
    """A training set whose graphs are in storage, where any worker can load them."""

    parts: Parts
    pairs: list[PairIndex]
    labels: list[int]

    def select(self, is_selected: np.ndarray) -> "StoredGraphs":
        pairs = list(compress(self.pairs, is_selected))
        labels = list(compress(self.labels, is_selected))
        return StoredGraphs(self.parts, pairs, labels)

    def objective(self, manifest: PreferenceManifest) -> GraphClassification:
        graphs = list(chain.from_iterable(map(graphs_in, self.parts.tables())))
        return GraphClassification(manifest, graphs, self.pairs, self.labels)


def score_depth(
    training: StoredGraphs, held_out: StoredGraphs, manifest: PreferenceManifest, trial: dict[str, int]
) -> dict[str, float]:
    """Train a network with the trial's number of `layers`, and return its `macro_f1` on the held-out pairs."""
    from sklearn.metrics import f1_score  # It is slow to import, and only a search needs it.

    settings = replace(manifest.settings, layers=trial["layers"])
    torch.manual_seed(settings.seed)
    objective = training.objective(replace(manifest, settings=settings))
    for _ in Training(objective, settings.schedule_for(objective.size)).steps():
        pass
    with torch.no_grad():
        logits = objective.network.eval()(objective.graphs, held_out.pairs)
    predicted = decide(logits.cpu().numpy())
    score = f1_score(held_out.labels, predicted, labels=np.unique(held_out.labels), average="macro")
    return {"macro_f1": round(100 * float(score), 1)}


class GraphJudge:
    """Gives pairs the probabilities of LABELS, with the saved model in a folder."""

    def __init__(self, folder: Path, settings: PreferenceSettings, gazetteer: Gazetteer) -> None:
        self.builder = GraphBuilder(str(folder / "encoder"), settings, gazetteer)
        self.network = MultiSentPref(self.builder.model.config.hidden_size, settings)
        self.network.load_state_dict(load_file(folder / GAT_FILE))
        self.network.to(best_device()).eval()

    @torch.no_grad()
    def __call__(self, pairs: Sequence[Pair]) -> np.ndarray:
        texts, indices = index_pairs(pairs)
        return self.network(self.builder.graphs(texts), indices).softmax(1).cpu().numpy()
