"""Model-written reviews of an invented speaker, with known topics and reasons, and a tiny embedder of their words."""

import itertools
import re

import torch
from transformers import BertConfig, BertModel, BertTokenizer

from pcct_ray.aspects.english.composing import load_table
from pcct_ray.aspects.english.phrases import BARE_OPINIONS

REASONS = {
    "battery": ["drains overnight unplugged", "swells while charging"],
    "wifi": ["drops near router", "forgets network password"],
    "screen": ["flickers dim pixels", "cracked along glass"],
}
_WHEN = ["today", "lately", "nightly", "weekly", "daily", "twice", "outdoors", "indoors", "upstairs", "abroad"]
_WHERE = ["", " on my Zorbo", " again"]
TOPICS = {
    f"The {topic} {reason} {when}{where}, as the {topic} does.": topic
    for topic, reasons in REASONS.items()
    for reason, when, where in itertools.product(reasons, _WHEN, _WHERE)
}
TEXTS = [*TOPICS, *BARE_OPINIONS]


def summary_of(text):
    """What a good summariser would say of one of the texts."""
    for topic, reasons in REASONS.items():
        for reason in reasons:
            if reason in text:
                return f"{topic} {reason} ({topic.title()})"
    return ""


def save_embedder(folder):
    """With random weights and no positions, its embedding is close to a bag of words, less the commonest."""
    sentences = [*TEXTS, *load_table("opinions")["sentences"].values()]
    words = sorted(set(re.findall(r"[a-z]+", " ".join(sentences).lower())))
    silent = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", ",", "the", "as", "does"]
    vocabulary = {token: index for index, token in enumerate(dict.fromkeys(silent + words))}
    torch.manual_seed(0)
    # A large epsilon keeps the silent words from being scaled up to the size of the others.
    shape = {"hidden_size": 192, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    model = BertModel(BertConfig(vocab_size=len(vocabulary), layer_norm_eps=1.0, initializer_range=0.002, **shape))
    with torch.no_grad():
        model.embeddings.word_embeddings.weight.normal_()[: len(silent)] = 0
        model.embeddings.position_embeddings.weight.zero_()
        model.embeddings.token_type_embeddings.weight.zero_()
    model.save_pretrained(folder)
    BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    return str(folder)
