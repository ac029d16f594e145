"""How far the student agrees with its teacher, on texts that it did not learn from."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pcct_ray.aspects.settings import THRESHOLD
from pcct_ray.aspects.soft_labels import SoftLabels
from pcct_ray.errors import quoted

_FEWEST_TO_JUDGE, _LEARNED = 5, 0.4

Agreement = dict[str, dict[str, Any]]
"""By category: the held-out texts that the `teacher`, the `student` and `both` give it, their `f1`, and the share of
the last on whose `sentiment` they agree. A figure with no texts behind it is None."""


def agreement(names: Sequence[str], taught: SoftLabels, applies: np.ndarray, sentiment: np.ndarray) -> Agreement:
    """Compare the student's probabilities, `applies` and `sentiment`, with what the teacher said of the same texts."""
    teacher, student = taught.applies >= THRESHOLD, applies >= THRESHOLD
    both = teacher & student
    felt = both & taught.sentiment.any(-1)
    alike = felt & (taught.sentiment.argmax(-1) == sentiment.argmax(-1))
    found: Agreement = {}
    for column, name in enumerate(names):
        counts = {"teacher": teacher, "student": student, "both": both}
        found[name] = {whose: int(marks[:, column].sum()) for whose, marks in counts.items()}
        found[name]["f1"] = _share(2 * found[name]["both"], found[name]["teacher"] + found[name]["student"])
        found[name]["sentiment"] = _share(int(alike[:, column].sum()), int(felt[:, column].sum()))
    return found


def unlearned_warning(found: Mapping[str, Mapping[str, Any]]) -> str | None:
    failed = [name for name, row in found.items() if row["teacher"] >= _FEWEST_TO_JUDGE and row["f1"] < _LEARNED]
    if not failed:
        return None
    return (
        f"The student failed to learn {quoted(failed)}: it seldom agrees with the teacher on held-out texts. "
        "Describe the category, give --examples of it, or raise --teacher-budget."
    )


def _share(part: int, whole: int) -> float | None:
    return round(part / whole, 3) if whole else None
