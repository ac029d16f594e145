"""Shortlisting and rating the gravest complaints. The sentences are model-written."""

import numpy as np
import pyarrow as pa
import pytest
from conftest import REVIEWS

from pcct_ray.aspects.english.phrases import COMPLAINS, HARMS
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.severity import SeverityRater, shortlist
from pcct_ray.aspects.teachers import local
from pcct_ray.pipelines.categories.label import FitAndLabelJob
from pcct_ray.pipelines.config import LabelConfig
from pcct_ray.runs.progress import Progress


def test_a_rare_incident_is_shortlisted_however_many_texts_are_nearer_to_a_common_one():
    similarity = np.zeros((50, 2))
    similarity[:40, 0] = np.linspace(0.9, 0.8, 40)
    similarity[45, 1] = 0.3
    assert sorted(shortlist(similarity, 2)) == [0, 45]


def test_an_injury_outranks_a_theft_and_thanks_are_no_complaint(monkeypatch):
    injury, _, _, theft = (harm.hypothesis for harm in HARMS)
    entailed = {
        "The lid flew off and cut my hand.": {injury, COMPLAINS},
        "They emptied my account.": {theft, COMPLAINS},
        "They were so kind when I broke my arm.": {injury},
        "The box was the wrong colour.": {COMPLAINS},
    }

    def knowing(pairs):
        """The model's no is less sure about a complaint than about a harm."""
        denials = [-3 if hypothesis == COMPLAINS else -8 for _, hypothesis in pairs]
        return np.where([hypothesis in entailed.get(text, ()) for text, hypothesis in pairs], 8, denials)[:, None]

    monkeypatch.setattr(local, "load_pair_model", lambda _name: knowing)
    rated = SeverityRater(Settings())(pa.table({"text": list(entailed)})).to_pydict()
    assert rated["harm"][:2] == ["injury or illness", "theft"]
    assert np.round(rated["severity"], 1).tolist() == [1, 0.4, 0, 0]


@pytest.mark.parametrize(("flags", "is_rated"), [({}, True), ({"teacher": "small"}, False)])
def test_only_the_large_nli_model_rates_complaints(flags, is_rated, tmp_path):
    config = LabelConfig.from_flags({"inputs": [REVIEWS], "categories": "food,staff", "output": tmp_path} | flags)
    assert ("severity.parquet" in FitAndLabelJob(config, Progress()).outputs()) == is_rated
