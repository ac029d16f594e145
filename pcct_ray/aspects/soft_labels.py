"""The probabilities that a teacher gives and that the student learns from, and the folder answers/ that stores them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import pyarrow as pa

from pcct_ray.corpus.labels.categories import Category
from pcct_ray.corpus.labels.labelled import SENTIMENTS, Labelled
from pcct_ray.runs.parts import part_name, write_part
from pcct_ray.runs.storage import Location

ANSWERS = "answers"
ANSWER_FILES = (f"{ANSWERS}/{part_name(0)}", f"{ANSWERS}/{part_name(1)}")
"""What a fit writes: the teacher's answers, and the user's examples. A person's answers lie beside them."""
EXAMPLES = "examples"
"""The teacher's name, in answers/, for the user's own labels."""
NEGATIVE = SENTIMENTS.index("negative")
NEUTRAL = SENTIMENTS.index("neutral")
POSITIVE = SENTIMENTS.index("positive")

HardLabel = Mapping[int, int | None]
"""The columns of a text's categories, each with its place in SENTIMENTS where that is known."""


@dataclass(frozen=True)
class ArrayTable:
    """A dataclass of arrays with the same number of rows, which are sliced and joined together."""

    def __len__(self) -> int:
        return len(self._arrays()[0])

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(array[rows] for array in self._arrays()))

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(np.concatenate, zip(self._arrays(), other._arrays(), strict=True)))

    def to_table(self) -> pa.Table:
        """Return the arrays as Arrow columns, in which form they pass to a stage and back."""
        return pa.table({field.name: _to_arrow(getattr(self, field.name)) for field in fields(self)})

    @classmethod
    def from_table(cls, table: pa.Table) -> Self:
        return cls(*(_to_numpy(table[field.name].combine_chunks()) for field in fields(cls)))

    def _arrays(self) -> list[np.ndarray]:
        return [getattr(self, field.name) for field in fields(self)]


@dataclass(frozen=True)
class SoftLabels(ArrayTable):
    """Probabilities by text and category."""

    texts: np.ndarray
    applies: np.ndarray
    """The probability that the category applies, regardless of the others. NaN if only sentiment is to be learned."""
    best: np.ndarray
    """The probability of the category if the text must get exactly one."""
    sentiment: np.ndarray
    """The probabilities of SENTIMENTS along a third axis, or zeros where the sentiment is unknown."""
    overall: np.ndarray
    """The probabilities of SENTIMENTS for the whole text, or zeros where that is unknown."""

    @classmethod
    def certain(cls, texts: Sequence[str], labels: Sequence[HardLabel], category_count: int) -> SoftLabels:
        """Return labels that leave no doubt."""
        applies = np.zeros((len(texts), category_count), np.float32)
        sentiment = np.zeros((*applies.shape, 3), np.float32)
        for row, label in enumerate(labels):
            for column, polarity in label.items():
                applies[row, column] = 1
                if polarity is not None:
                    sentiment[row, column, polarity] = 1
        overall = mean_sentiment(applies, sentiment)
        return cls(np.array(texts, dtype=object), applies, shares(applies), sentiment, overall)

    @classmethod
    def of_sentiments(cls, texts: Sequence[str], sentiments: Sequence[int], category_count: int) -> SoftLabels:
        """Return labels that give each text's sentiment, whatever its categories may be."""
        overall = np.eye(3, dtype=np.float32)[list(sentiments)]
        unknown = np.full((len(texts), category_count), np.nan, np.float32)
        by_category = overall[:, None].repeat(category_count, axis=1)
        return cls(np.array(texts, dtype=object), unknown, np.zeros_like(unknown), by_category, overall)

    def sentiments_only(self) -> SoftLabels:
        """Return the sentiments of the categories that apply, without teaching which those are."""
        sentiment = self.sentiment * (self.applies > 0.5)[..., None]
        unknown = np.full_like(self.applies, np.nan)
        return replace(self, applies=unknown, best=np.zeros_like(self.best), sentiment=sentiment)


def from_examples(examples: Sequence[Labelled], categories: Sequence[Category]) -> SoftLabels:
    """Return the user's own labels, with a column for each of these categories."""
    column_of = {category.name: column for column, category in enumerate(categories)}
    labels = []
    for example in examples:
        label: dict[int, int | None] = {column_of[name]: None for name in example.categories}
        for name, sentiment in zip(example.categories, example.sentiments, strict=False):
            if sentiment in SENTIMENTS:
                label[column_of[name]] = SENTIMENTS.index(sentiment)
        labels.append(label)
    return SoftLabels.certain([example.text for example in examples], labels, len(categories))


def shares(applies: np.ndarray) -> np.ndarray:
    """Return each category's share of a text's probabilities, which stands for `best` where no model gave that."""
    return np.asarray(applies / applies.sum(1, keepdims=True).clip(1e-9))


def mean_sentiment(applies: np.ndarray, sentiment: np.ndarray) -> np.ndarray:
    """Return each text's sentiment as the mean of its categories', or zeros where none of them has one."""
    total = (applies[..., None] * sentiment).sum(1)
    return total / total.sum(1, keepdims=True).clip(1e-9)


def save_answers(folder: Location, names: Sequence[str], answers: Mapping[str, SoftLabels]) -> None:
    """Write a part for each teacher that answered.

    Args:
        folder: Where the parts go.
        names: The categories, in the order of the labels' columns.
        answers: By the teacher's name.
    """
    folder.make_folder()
    for number, (teacher, labels) in enumerate(answers.items()):
        if not len(labels):
            continue
        sentiments = [_sentiment_struct(labels.sentiment[:, column]) for column in range(len(names))]
        columns = {
            "teacher": pa.repeat(teacher, len(labels)),
            "text": pa.array(labels.texts, pa.string()),
            "scores": pa.StructArray.from_arrays(labels.applies.T.astype(np.float32), names),
            "sentiments": pa.StructArray.from_arrays(sentiments, names),
            "sentiment": _sentiment_struct(labels.overall),
        }
        write_part(folder / part_name(number), pa.table(columns))


def _sentiment_struct(probabilities: np.ndarray) -> pa.StructArray:
    """Return a struct of the three probabilities, which is null where the teacher gave none."""
    is_unknown = pa.array(~probabilities.any(1))
    return pa.StructArray.from_arrays(probabilities.T.astype(np.float32), SENTIMENTS, mask=is_unknown)


def _to_arrow(array: np.ndarray) -> pa.Array:
    column = pa.array(array.reshape(math.prod(array.shape)))
    for size in reversed(array.shape[1:]):
        column = pa.FixedSizeListArray.from_arrays(column, size)
    return column


def _to_numpy(column: pa.Array) -> np.ndarray:
    shape = [len(column)]
    while pa.types.is_fixed_size_list(column.type):
        shape.append(column.type.list_size)
        column = column.flatten()
    return column.to_numpy(zero_copy_only=False).reshape(shape)
