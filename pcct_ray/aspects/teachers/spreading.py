"""Extending what is known of some texts to all of them, with weights that are learned from this corpus."""

import numpy as np

_PENALTIES = (0.5, 1, 2, 4, 8, 32)


def spread(values: np.ndarray, rows: np.ndarray, cheap: np.ndarray, embedding: np.ndarray) -> np.ndarray:
    """Return the values by text and category, predicted where they are not given.

    One regression, shared by the categories, learns how far the cheap features predict the values. A second learns from
    the embeddings where the first goes wrong for each category.

    Args:
        values: By asked text and category.
        rows: The asked texts' rows among all the texts.
        cheap: By text, category and feature.
        embedding: By text.
    """
    width = cheap.shape[-1]
    centred = (values - values.mean(0)).reshape(-1, 1)
    estimate = ridge(cheap[rows].reshape(-1, width), centred, cheap.reshape(-1, width)).reshape(cheap.shape[:2])
    estimate = estimate + ridge(embedding[rows], values - estimate[rows], embedding)
    estimate[rows] = values
    return np.asarray(estimate)


def ridge(known: np.ndarray, targets: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Predict the targets of the `wanted` rows, with the penalty that does best when each known row is left out."""
    from sklearn.linear_model import RidgeCV  # It takes a second to import, and only this teacher needs it.

    if len(known) < 3:
        return np.tile(targets.mean(0), (len(wanted), 1))
    return np.asarray(RidgeCV(alphas=_PENALTIES).fit(known, targets).predict(wanted)).reshape(len(wanted), -1)
