"""What a person reads about a student: each category's keywords, and how far it agrees with its teacher."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from pcct_ray.aspects.english import grammar
from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.scores import SCORE, SENTIMENT
from pcct_ray.aspects.settings import THRESHOLD
from pcct_ray.aspects.soft_labels import NEGATIVE, SoftLabels
from pcct_ray.corpus.text.cleaning import words
from pcct_ray.corpus.text.masking import masked
from pcct_ray.errors import quoted

_MAX_KEYWORDS = 20
_MIN_TEXTS_TO_JUDGE = 5
_MIN_F1 = 0.4
_MAX_MISCOUNT = 0.1

Agreement = dict[str, dict[str, Any]]
"""By category: the held-out texts that the `teacher`, the `student` and `both` give it, their `f1`, and the share of
the last on whose `sentiment` they agree. A figure with no texts behind it is None."""


def keywords(labels: SoftLabels) -> list[list[str]]:
    """Return the words that set each category's texts apart, the most typical first."""
    words_by_text = list(map(_content_words, labels.texts))
    overall_counts = _count_words(words_by_text, np.arange(len(labels)))
    keywords_by_category = []
    for is_member in (labels.applies > 0.5).T:
        shares = {}
        for word, count in _count_words(words_by_text, np.flatnonzero(is_member)).items():
            # The share of a word's uses that fall in the category, shrunk so that a word used twice does not lead.
            share = count / (overall_counts[word] + 3)
            if count > 1 and share > is_member.mean():
                shares[word] = share
        ranked = sorted(shares, key=lambda word: (-shares[word], word))
        keywords_by_category.append(ranked[:_MAX_KEYWORDS])
    return keywords_by_category


def agreement(names: Sequence[str], taught: SoftLabels, applies: np.ndarray, sentiment: np.ndarray) -> Agreement:
    """Compare the student's probabilities, `applies` and `sentiment`, with what the teacher said of the same texts."""
    by_teacher = taught.applies >= THRESHOLD
    by_student = applies >= THRESHOLD
    by_both = by_teacher & by_student
    has_sentiment = by_both & taught.sentiment.any(-1)
    has_same_sentiment = has_sentiment & (taught.sentiment.argmax(-1) == sentiment.argmax(-1))
    figures: Agreement = {}
    for column, name in enumerate(names):
        teacher = int(by_teacher[:, column].sum())
        student = int(by_student[:, column].sum())
        both = int(by_both[:, column].sum())
        figures[name] = {
            "teacher": teacher,
            "student": student,
            "both": both,
            "f1": _share(2 * both, teacher + student),
            "sentiment": _share(int(has_same_sentiment[:, column].sum()), int(has_sentiment[:, column].sum())),
        }
    return figures


def fidelity(manifest: Manifest, full: np.ndarray, fast: np.ndarray, threshold: float | None) -> dict[str, Any]:
    """Compare the two students' scores for the same texts. `runs.record.Fidelity` describes the figures."""
    by_full, full_sentiment = _decisions(full, threshold)
    by_fast, fast_sentiment = _decisions(fast, threshold)
    by_both = by_full & by_fast

    full_complaints = by_full & (full_sentiment == NEGATIVE)
    fast_complaints = by_fast & (fast_sentiment == NEGATIVE)
    gaps = np.abs(fast_complaints.sum(0) - full_complaints.sum(0))
    # As in McNemar's test, chance alone leaves a gap of about the square root of the number of disagreements.
    standard_errors = np.sqrt((fast_complaints != full_complaints).sum(0))
    is_miscounted = gaps > np.maximum(_MAX_MISCOUNT * full_complaints.sum(0), 3 * standard_errors)
    return {
        "texts": len(full),
        "f1": _share(2 * int(by_both.sum()), int(by_full.sum() + by_fast.sum())),
        "sentiment": _share(int((full_sentiment == fast_sentiment)[by_both].sum()), int(by_both.sum())),
        "miscounted": [manifest.columns[column] for column in np.flatnonzero(is_miscounted)],
    }


def unlearned_warning(figures: Agreement) -> str | None:
    """Name the categories on which the student seldom agrees with its teacher."""
    failed = [name for name, row in figures.items() if row["teacher"] >= _MIN_TEXTS_TO_JUDGE and row["f1"] < _MIN_F1]
    if not failed:
        return None
    return (
        f"The student failed to learn {quoted(failed)}: it seldom agrees with the teacher on held-out texts. "
        "Describe the category, give --examples of it, or raise --teacher-budget."
    )


def _decisions(scores: np.ndarray, threshold: float | None) -> tuple[np.ndarray, np.ndarray]:
    """Return, by text and category, whether it applies, and its place in SENTIMENTS."""
    applies = scores[..., SCORE]
    cut = applies.max(1, keepdims=True) if threshold is None else threshold
    return applies >= cut, scores[..., SENTIMENT].argmax(-1)


def _content_words(text: str) -> set[str]:
    # Length is in bytes, which drops English words of two letters, but keeps words of two ideographs.
    return {word for word in words(masked(text)) if len(word.encode()) > 2 and not grammar.COMMONEST.fullmatch(word)}


def _count_words(words_by_text: list[set[str]], rows: np.ndarray) -> Counter[str]:
    counts: Counter[str] = Counter()
    for row in rows:
        counts.update(words_by_text[row])
    return counts


def _share(part: int, whole: int) -> float | None:
    return round(part / whole, 3) if whole else None
