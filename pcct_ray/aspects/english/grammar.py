"""The words and patterns by which English shows what a word is. In another language they find nothing."""

import re
from functools import cache

from pcct_ray.aspects.english.composing import load_table
from pcct_ray.corpus.text.cleaning import vocabulary

NOUN = re.compile(r"\b(?:the|this|these|my|our|your|their) ([^\W\d_]{2,})\b")
POINTED_AT = re.compile(r"\b(?:this|these) ([^\W\d_]{2,})\b")

JUDGED_NOUN = re.compile(
    r"\b(?:the|our|their|good|great|nice|poor|bad) ([^\W\d_]{3,})(?= (?:is|was|are|were|and|but|here)\b|[.,!]|$)"
)

COMMONEST = re.compile(r"the|and|but|was|were|are|has|had|have|for|with|that|this|not|very|our|they|their|you|your|its")

# scikit-learn's list has some ordinary nouns, and lacks some fillers.
_NOUNS = vocabulary("amount back bill bottom call detail fire front interest mill name side system top")
_MORE_STOP_WORDS = vocabulary("did does got just really like bit lot lots little")
_VAGUE = vocabulary(
    "day doubt experience fact issue issues kind point problem problems reason review thing things time times use "
    "visit way week absolutely overall pretty quite super totally definitely highly extremely simply truly product "
    "item liked likes don didn doesn isn wasn aren weren ve ll work works worked working far "
    # These say who it was for, and not what it was about.
    "boyfriend brother dad daughter father friend friends girlfriend granddaughter grandson husband mom mother mum "
    "sister son wife"
)
_PLAIN_WORDS = """love loved loves loving hate hated enjoy enjoyed happy pleased glad satisfied disappointed recommend
    good great best better excellent wonderful perfect amazing nice fantastic ok okay fine fun bad terrible awful poor
    worst horrible thank thanks pleasure"""


def is_content_word(word: str) -> bool:
    """Return whether the word says more than how the writer feels."""
    return word not in stop_words() and word not in _VAGUE and word not in _opinion_words()


@cache
def stop_words() -> frozenset[str]:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS  # It takes a second to import.

    return frozenset(ENGLISH_STOP_WORDS - _NOUNS | _MORE_STOP_WORDS)


@cache
def _opinion_words() -> frozenset[str]:
    return frozenset(" ".join([_PLAIN_WORDS, *load_table("opinions")["words"].values()]).split())
