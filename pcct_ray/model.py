"""A saved model, ready to label text in the caller's own process."""

import os
from typing import Any

from pcct_ray.aspects.settings import THRESHOLD, DecisionRule
from pcct_ray.corpus.readers.frames import texts_of
from pcct_ray.models.folders import find_model
from pcct_ray.validation import validated


class Model:
    """A fitted model of categories. Get one from `pcct_ray.load` or `pcct_ray.fit`.

    Args:
        path: The model's folder, or the output folder of the job that fitted it. It may be a URI.

    Attributes:
        path: The model's folder.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        from pcct_ray.aspects.scorer import Scorer  # torch takes seconds to import, and `results` never needs it.

        self._location = find_model(os.fspath(path))
        self.path = str(self._location)
        # `path` has lost a URI's options, which a job needs to reach the model.
        self._name = os.fspath(path) if self._location.scheme else self.path
        self._scorer = Scorer(self._location)

    @property
    def categories(self) -> list[str]:
        """The names, in the order in which they were given."""
        return self._scorer.manifest.names

    def predict(
        self,
        texts: Any,
        *,
        closed: bool = False,
        threshold: float = THRESHOLD,
        text_column: str = "text",
        sentiment: bool = False,
        evidence: bool = False,
    ) -> list[dict[str, Any]]:
        """Label each text as one segment, in float32 and without Ray.

        Args:
            texts: A list or Series of texts, or a DataFrame or Arrow table. A missing value counts as an empty text.
            closed: Whether every text gets exactly one category.
            threshold: The score from which a category applies.
            text_column: The column that holds the texts, where there are columns.
            sentiment: Whether to add `sentiment` too, which is the whole text's.
            evidence: Whether to add `evidence` too: the `start` and `end` of the words that carry each category.

        Returns:
            For each text, its `category`, `confidence`, `categories`, `sentiments` and `scores`.
        """
        from pcct_ray.aspects.labels import chosen_extras, label_table

        cutoff = validated(DecisionRule, {"closed": bool(closed), "threshold": threshold}).cutoff
        row_of: dict[str, int] = {}  # Each distinct text is read once.
        rows = [row_of.setdefault(text or "", len(row_of)) for text in texts_of(texts, text_column)]
        scores = self._scorer(list(row_of), cutoff)[rows]
        extras = chosen_extras(sentiment=sentiment, evidence=evidence)
        return list(label_table(self._scorer.manifest, scores, cutoff, extras).to_pylist())
