"""MultiSentPref's network and its training."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, dropout, elu
from torch_geometric.nn import GATConv
from torch_geometric.typing import OptTensor
from torch_geometric.utils import scatter

from pcct_ray.models.batches import in_batches
from pcct_ray.models.precision import float32
from pcct_ray.models.pretrained import best_device, load_pretrained
from pcct_ray.models.training import Objective
from pcct_ray.preference.manifest import GAT_FILE, PreferenceManifest
from pcct_ray.preference.multisentpref.graph import COREFERENCE, EDGE_TYPES, SELF, Graph
from pcct_ray.preference.multisentpref.graph_builder import Place
from pcct_ray.preference.pairs import MIRRORED
from pcct_ray.preference.settings import PreferenceSettings

_EDGE_WIDTH = 16
_DROPOUT = 0.1


def positional_embedding(positions: Tensor, width: int) -> Tensor:
    """PE(pos, 2i) = sin(pos / 10000^(2i/d)), and PE(pos, 2i + 1) is the cosine."""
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
    def __init__(self, features: int, settings: PreferenceSettings) -> None:
        super().__init__()
        self.settings, width = settings, settings.width
        self.entry = nn.Linear(features, width)
        self.edge_types = nn.Embedding(len(EDGE_TYPES), _EDGE_WIDTH)
        self.layers = nn.ModuleList(
            GatLayer(width, width // settings.heads, settings.heads, add_self_loops=False, edge_dim=_EDGE_WIDTH)
            for _ in range(settings.layers)
        )
        self.norms = nn.ModuleList(
            nn.LayerNorm(width) if settings.residual else nn.Identity() for _ in range(settings.layers + 1)
        )
        self.exit = nn.Linear(2 * width, 3)

    def forward(self, graphs: Sequence[Graph | None], places: Sequence[Place]) -> Tensor:
        """Logits of LABELS from the two entities' mean mentions side by side, with zeros for an absent entity."""
        device = self.exit.weight.device
        used = [(text, graph) for text in sorted({place.text for place in places}) if (graph := graphs[text])]
        means: dict[tuple[int, int], Tensor] = {}
        for _, found in in_batches(
            lambda group: self._mean_mentions([used[index] for index in group]), [len(g.named) for _, g in used], device
        ):
            means |= found
        absent = torch.zeros(self.settings.width, device=device)
        z = torch.stack(
            [torch.cat([means.get((text, a), absent), means.get((text, b), absent)]) for text, a, b in places]
        )
        with float32(device):
            return self.exit(dropout(z, _DROPOUT, self.training))

    def _mean_mentions(self, numbered: Sequence[tuple[int, Graph]]) -> dict[tuple[int, int], Tensor]:
        hidden = self._nodes([graph for _, graph in numbered])
        entities = np.concatenate([g.referred if self.settings.coreference else g.named for _, g in numbered])
        texts = np.concatenate([np.full(len(graph.named), text) for text, graph in numbered])
        mentions = np.flatnonzero(entities >= 0)
        keys, owners = np.unique(np.stack([texts, entities], 1)[mentions], axis=0, return_inverse=True)
        means = scatter(hidden[mentions].float(), torch.from_numpy(owners).to(hidden.device), reduce="mean")
        return dict(zip(map(tuple, keys.tolist()), means, strict=True))

    def _nodes(self, graphs: Sequence[Graph]) -> Tensor:
        device, sizes = self.exit.weight.device, [len(graph.named) for graph in graphs]
        x = torch.from_numpy(np.concatenate([graph.features for graph in graphs])).to(device).float()
        if self.settings.positions:
            x = x + positional_embedding(torch.cat([torch.arange(size) for size in sizes]).to(device), x.shape[1])
        edges = torch.from_numpy(self._edges(graphs, sizes)).to(device)
        index, kinds = edges[:, :2].T.contiguous(), self.edge_types(edges[:, 2])
        hidden = self.entry(dropout(x, _DROPOUT, self.training))
        for layer, norm in zip(self.layers, self.norms, strict=False):
            update = elu(layer(norm(hidden), index, kinds))
            # Scaled, so that a node's own word still counts after twenty layers of its neighbours'.
            hidden = hidden + update / len(self.layers) ** 0.5 if self.settings.residual else update
        return self.norms[-1](hidden)

    def _edges(self, graphs: Sequence[Graph], sizes: list[int]) -> np.ndarray:
        """Every edge in both directions, and one from each node to itself."""
        starts = np.cumsum([0, *sizes])
        edges = np.concatenate([graph.edges + np.array([at, at, 0]) for graph, at in zip(graphs, starts, strict=False)])
        if not self.settings.coreference:
            edges = edges[edges[:, 2] != COREFERENCE]
        nodes = np.arange(starts[-1])
        return np.concatenate([edges, edges[:, [1, 0, 2]], np.stack([nodes, nodes, np.full_like(nodes, SELF)], 1)])


class GraphClassification(Objective):
    def __init__(
        self,
        manifest: PreferenceManifest,
        graphs: Sequence[Graph | None],
        places: Sequence[Place],
        labels: Sequence[int],
    ) -> None:
        super().__init__()
        self.manifest, self.graphs, self.places, self.size = manifest, graphs, places, len(places)
        features = next(graph.features.shape[1] for graph in graphs if graph)
        self.network = MultiSentPref(features, manifest.settings).to(best_device())
        self.labels = torch.tensor(labels)
        # The measure is macro-F1, so the rarer labels count for more, by the root of their rarity.
        self.weights = self.labels.bincount(minlength=3).clamp_min(1).rsqrt()[self.labels]
        # The bias alone answers for a text that names neither entity, and would take thousands of steps to get there.
        shares = (1 + self.labels.bincount(minlength=3)).log()
        self.network.exit.bias.data.copy_(shares - shares.mean())

    def forward(self, batch: Tensor, share: slice, step: int) -> Tensor:
        """Each pair is also learned with a and b swapped, which costs no second pass over its graph."""
        rows = batch[share]
        places = [self.places[row] for row in rows.tolist()]
        logits = self.network(self.graphs, [*places, *(Place(text, b, a) for text, a, b in places)])
        labels = torch.cat([self.labels[rows], torch.tensor(MIRRORED)[self.labels[rows]]]).to(logits.device)
        losses = cross_entropy(logits, labels, reduction="none").view(2, -1).mean(0)
        return losses @ self.weights[rows].to(logits.device) / self.weights[batch].sum()

    def export(self, folder: Path) -> None:
        """The encoder is not trained, but it is saved too, so that the model needs no hub."""
        encoder, tokens = load_pretrained(self.manifest.settings.encoder, "encoder")
        encoder.save_pretrained(folder / "encoder")
        tokens.tokenizer.save_pretrained(folder / "encoder")
        save_file(
            {name: value.cpu().contiguous() for name, value in self.network.state_dict().items()}, folder / GAT_FILE
        )
        self.manifest.save(folder)
