"""The words that set each category's sentences apart, for a person to read."""

from collections import Counter

import numpy as np

from pcct_ray.aspects.english import grammar
from pcct_ray.aspects.soft_labels import SoftLabels
from pcct_ray.corpus.text.cleaning import words
from pcct_ray.corpus.text.masking import masked


def keywords(soft_labels: SoftLabels, most: int = 20) -> list[list[str]]:
    # Two letters of an alphabet are grammar, but two ideographs are a word.
    used = [{word for word in words(masked(text)) if len(word.encode()) > 2} for text in soft_labels.texts]
    everywhere = Counter(word for found in used for word in found)
    ranked = []
    for members in (soft_labels.applies > 0.5).T:
        inside = Counter(word for row in np.flatnonzero(members) for word in used[row])
        # The share of a word's uses that fall in the category, shrunk so that a word used twice does not lead.
        share = {word: count / (everywhere[word] + 3) for word, count in inside.items() if count > 1}
        typical = [word for word in share if share[word] > members.mean() and not grammar.COMMONEST.fullmatch(word)]
        ranked.append(sorted(typical, key=lambda word: (-share[word], word))[:most])
    return ranked
