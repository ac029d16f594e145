"""The folder `answers/`: what each teacher said about each text."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from pcct_ray.aspects.soft_labels import SoftLabels
from pcct_ray.corpus.labels.labelled import SENTIMENTS
from pcct_ray.runs.parts import part_name, write_part
from pcct_ray.runs.storage import Location

ANSWERS = "answers"
EXAMPLES = "examples"
"""The teacher's name for the user's own labels."""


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
        sentiments = [_sentiment_scores(labels.sentiment[:, column]) for column in range(len(names))]
        table = {
            "teacher": pa.repeat(teacher, len(labels)),
            "text": pa.array(labels.texts, pa.string()),
            "scores": pa.StructArray.from_arrays(labels.applies.T.astype(np.float32), names),
            "sentiments": pa.StructArray.from_arrays(sentiments, names),
            "sentiment": _sentiment_scores(labels.overall),
        }
        write_part(folder / part_name(number), pa.table(table))


def _sentiment_scores(probabilities: np.ndarray) -> pa.StructArray:
    """Return a struct of the three probabilities, which is null where the teacher gave none."""
    unknown = pa.array(~probabilities.any(1))
    return pa.StructArray.from_arrays(probabilities.T.astype(np.float32), SENTIMENTS, mask=unknown)
