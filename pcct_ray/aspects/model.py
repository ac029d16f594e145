"""A saved model, ready to label text."""

import os
from collections.abc import Iterable
from typing import Any

from pcct_ray.aspects.labels import label_table
from pcct_ray.aspects.manifest import find_model
from pcct_ray.aspects.scorer import Scorer
from pcct_ray.aspects.settings import THRESHOLD, check_threshold
from pcct_ray.corpus.records import as_text
from pcct_ray.errors import PcctError
from pcct_ray.runs.storage import Location


class Model:
    """A fitted model. Get one from `pcct_ray.load` or `pcct_ray.fit`."""

    def __init__(self, path: str | os.PathLike[str] | Location) -> None:
        self._location = path if isinstance(path, Location) else find_model(os.fspath(path))
        self.path = str(self._location)
        self._scorer = Scorer(self._location)

    @property
    def categories(self) -> list[str]:
        return self._scorer.manifest.names

    def predict(
        self, texts: Iterable[str], *, closed: bool = False, threshold: float = THRESHOLD
    ) -> list[dict[str, Any]]:
        """For each text, as one segment: its category, confidence, categories, sentiments and scores."""
        if isinstance(texts, str):
            raise PcctError("predict takes a list of texts. Put the one text in a list.")
        check_threshold(threshold)
        texts = [as_text(text) or "" for text in texts]
        distinct = {text: position for position, text in enumerate(dict.fromkeys(texts))}
        bar = None if closed else threshold
        found = self._scorer(list(distinct), bar)
        return label_table(self._scorer.manifest, found[[distinct[text] for text in texts]], bar).to_pylist()
