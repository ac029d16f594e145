"""Correcting labels by each text's words."""

import numpy as np
from planted import BARE_OPINIONS, REASONS, TOPICS

from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.soft_labels import SoftLabels
from pcct_ray.aspects.teachers.lexicon import corrected
from pcct_ray.aspects.teachers.small_models import cached_embedder
from pcct_ray.corpus.categories import Category

NAMES = sorted(REASONS)


def test_a_second_thing_is_found_and_a_bare_verdict_loses_its_category_but_a_complaint_needs_more(word_embedder):
    texts = ["Good battery, wifi and screen", "I love this place", *TOPICS, *BARE_OPINIONS]
    given = [{0: 2}, {0: 2, 1: 0}, *({NAMES.index(topic): 0} for topic in TOPICS.values()), *[{}] * len(BARE_OPINIONS)]
    labels = SoftLabels.certain(texts, given, 3)
    labels.applies[:] = labels.applies.clip(0.02, 0.7)
    settings = Settings(embedders=(word_embedder,))
    embedding, complaints = cached_embedder(word_embedder, settings)(texts), np.array([False, True, False])

    def run(_name, table, build, *_):
        return build()(table)

    found = corrected(labels, embedding, list(map(Category, NAMES)), complaints, settings, run).applies >= 0.4
    assert found[:2].tolist() == [[True, False, True], [False, False, False]]
    assert (found[2:] == (labels.applies[2:] >= 0.4)).all()
