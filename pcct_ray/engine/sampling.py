"""An even, repeatable sample of a Dataset's texts."""

import hashlib

import numpy as np
import pyarrow as pa
import ray.data

from pcct_ray.corpus.cells import as_text
from pcct_ray.corpus.text.cleaning import chunk_text
from pcct_ray.engine.datasets import tables
from pcct_ray.errors import PcctError


def learning_texts(dataset: ray.data.Dataset, column: str, characters: int) -> ray.data.Dataset:
    """A Dataset of `text` alone, with long segments in pieces that the models can read whole."""

    def cut(table: pa.Table) -> pa.Table:
        texts = [piece for text in table[column].to_pylist() for piece in chunk_text(as_text(text) or "", characters)]
        return pa.table({"text": pa.array(texts, pa.string())})

    return dataset.map_batches(cut, batch_format="pyarrow", batch_size=None)


def draw_sample(dataset: ray.data.Dataset, size: int, seed: int) -> pa.Table:
    """The rows of the `size` distinct texts with the lowest seeded hashes, in order of hash.

    So the order of the input and its split into blocks change nothing, and any prefix is an even sample too.
    """

    def lowest_in_block(table: pa.Table) -> pa.Table:
        return _lowest(_keyed(table, seed), size)

    held: list[pa.Table] = []
    for table in tables(dataset.map_batches(lowest_in_block, batch_format="pyarrow", batch_size=None)):
        held.append(table)
        if sum(map(len, held)) > 2 * size:
            held = [_lowest(pa.concat_tables(held), size)]
    if not held:
        raise PcctError("Every text is blank, so there is nothing to learn from. Check the text column.")
    return _lowest(pa.concat_tables(held), size).drop_columns("key")


def sample_of(texts: list[str], size: int, seed: int) -> list[str]:
    """Return the texts that `draw_sample` would, from a list that the driver holds."""
    return list(_lowest(_keyed(pa.table({"text": texts}), seed), size)["text"].to_pylist())


def _keyed(table: pa.Table, seed: int) -> pa.Table:
    keys = [_key(text, seed) for text in table["text"].to_pylist()]
    return table.append_column("key", pa.array(keys, pa.uint64()))


def _key(text: str, seed: int) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8, salt=seed.to_bytes(8)).digest())


def _lowest(table: pa.Table, size: int) -> pa.Table:
    _, first = np.unique(table["key"].to_numpy(), return_index=True)
    return table.take(first[:size])
