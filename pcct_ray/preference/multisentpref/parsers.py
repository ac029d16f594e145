"""Dependency parsing and coreference, by Stanza or by spaCy, behind one small interface."""

import importlib.util
import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any, Protocol

from pcct_ray.errors import PcctError, first_line

MASK = "entity"
"""A mention reaches a parser as one word: this and a capital letter."""
Sentences = list[list[str]]

_SPACY_MODEL = "en_core_web_sm"
_STANZA_PROCESSORS = "tokenize,pos,lemma,depparse,coref"
_PRONOUNS = {"it", "its", "they", "them", "their", "he", "him", "his", "she", "her"}


@dataclass(frozen=True)
class Parse:
    """Words are numbered through the whole text."""

    heads: list[int]
    """Each word's head, or -1 for the root of a sentence."""
    relations: list[str]
    chains: list[list[int]]
    """Words that refer to the same thing, in order."""


class Parser(Protocol):
    def __call__(self, texts: Sequence[Sentences]) -> list[Parse]: ...


def load_parser(name: str, model: str | None) -> Parser:
    check_parser(name, model)
    return SpacyParser(model) if name == "spacy" else StanzaParser(model)


def check_parser(name: str, model: str | None) -> None:
    """Fail before any long work. Nothing is ever downloaded, and no other parser is tried."""
    if importlib.util.find_spec(name) is None or (name == "stanza" and importlib.util.find_spec("peft") is None):
        raise PcctError(f"The parser {name} is not installed. Install it with: pip install '.[{name}]'")
    if name == "stanza" and not Path(_stanza_folder(model), "resources.json").is_file():
        raise _no_stanza_model(model, "nothing is there")
    package = model or _SPACY_MODEL
    if (
        name == "spacy"
        and not Path(package).is_dir()
        and not (package.isidentifier() and importlib.util.find_spec(package))
    ):
        raise PcctError(f"spaCy's model {package} is missing. Download it with: python -m spacy download {package}")


class SpacyParser:
    def __init__(self, model: str | None) -> None:
        import spacy

        spacy.prefer_gpu()
        self.nlp = spacy.load(
            model or _SPACY_MODEL, exclude=["tagger", "attribute_ruler", "lemmatizer", "ner", "senter"]
        )

    def __call__(self, texts: Sequence[Sentences]) -> list[Parse]:
        from spacy.tokens import Doc

        documents = (
            Doc(
                self.nlp.vocab,
                words=[word for words in sentences for word in words],
                sent_starts=[not place for words in sentences for place in range(len(words))],
            )
            for sentences in texts
        )
        return [
            Parse(
                [-1 if token.head.i == token.i else token.head.i for token in document],
                [token.dep_ for token in document],
                pronoun_chains(sentences),
            )
            for sentences, document in zip(texts, self.nlp.pipe(documents, batch_size=64), strict=True)
        ]


def pronoun_chains(sentences: Sentences) -> list[list[int]]:
    """spaCy has no coreference. A third-person pronoun takes the last mention in its sentence or the one before."""
    chains: list[list[int]] = []
    mentioned_in = -2
    numbered = ((number, word) for number, words in enumerate(sentences) for word in words)
    for position, (sentence, word) in enumerate(numbered):
        if word[:-1] == MASK and word[-1].isupper():
            chains.append([position])
            mentioned_in = sentence
        elif word.lower() in _PRONOUNS and sentence - mentioned_in <= 1:
            chains[-1].append(position)
    return [chain for chain in chains if len(chain) > 1]


class StanzaParser:
    def __init__(self, model: str | None) -> None:
        import stanza

        try:
            self.pipeline = stanza.Pipeline(
                "en",
                dir=_stanza_folder(model),
                processors=_STANZA_PROCESSORS,
                tokenize_pretokenized=True,
                coref_use_zeros=False,
                download_method=None,
                logging_level="ERROR",
            )
        except (OSError, ValueError, KeyError) as error:
            raise _no_stanza_model(model, first_line(error)[:160]) from None

    def __call__(self, texts: Sequence[Sentences]) -> list[Parse]:
        # Its coreference model takes a document at a time, and would link words across texts that were joined.
        return [self._parse(self.pipeline(sentences)) for sentences in texts]

    def _parse(self, document: Any) -> Parse:
        starts = [0, *accumulate(len(sentence.words) for sentence in document.sentences)]
        words = [
            (start, word) for start, found in zip(starts, document.sentences, strict=False) for word in found.words
        ]
        heads = [start + word.head - 1 if word.head else -1 for start, word in words]

        def head_word(mention: Any) -> int:
            span = range(starts[mention.sentence] + mention.start_word, starts[mention.sentence] + mention.end_word)
            return next(word for word in span if heads[word] not in span)

        chains = [sorted({head_word(mention) for mention in chain.mentions}) for chain in document.coref]
        return Parse(heads, [word.deprel for _, word in words], [chain for chain in chains if len(chain) > 1])


def _stanza_folder(model: str | None) -> str:
    if found := model or os.environ.get("STANZA_RESOURCES_DIR"):
        return found
    from stanza.resources.common import DEFAULT_MODEL_DIR

    return str(DEFAULT_MODEL_DIR)


def _no_stanza_model(model: str | None, why: str) -> PcctError:
    """A Pipeline fetches the transformer that the coreference model adapts. stanza.download() leaves that out."""
    arguments = f"'en', processors='{_STANZA_PROCESSORS}'" + (f", dir={model!r}" if model else "")
    return PcctError(
        f"Stanza's English models in {_stanza_folder(model)} are not whole ({why}). Use --parser spacy, or fetch them "
        f"""on every node with: python -c "import stanza; stanza.Pipeline({arguments})\""""
    )
