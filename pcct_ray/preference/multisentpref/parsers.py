"""Dependency parsing and coreference, by Stanza or by spaCy."""

import os
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from pcct_ray.errors import PcctError, first_line

MASK = "entity"
"""A mention reaches a parser as one word: this and a capital letter."""
_SPACY_MODEL = "en_core_web_sm"
_UNUSED_SPACY_PIPES = ["tagger", "attribute_ruler", "lemmatizer", "ner", "senter"]
_STANZA_PROCESSORS = "tokenize,pos,lemma,depparse,coref"
_PRONOUNS = {"it", "its", "they", "them", "their", "he", "him", "his", "she", "her"}

Sentences = list[list[str]]


class Parse(NamedTuple):
    """A text's parse, in which words are numbered through all the sentences."""

    heads: list[int]
    """Each word's head, or -1 for the root of a sentence."""
    relations: list[str]
    chains: list[list[int]]
    """Words that refer to the same thing, in order."""


def check_parser(name: str, model: str | None) -> None:
    """Raise an error that says what to install, if the parser or its model is missing. Nothing is downloaded."""
    if not find_spec(name) or (name == "stanza" and not find_spec("peft")):
        raise PcctError(f"The parser {name} is not installed. Install it with: pip install '.[{name}]'")
    if name == "stanza":
        if not Path(_stanza_folder(model), "resources.json").is_file():
            raise _incomplete_stanza_models(model, "nothing is there")
        return
    model = model or _SPACY_MODEL
    is_installed = model.isidentifier() and find_spec(model) is not None
    if not is_installed and not Path(model).is_dir():
        raise PcctError(f"spaCy's model {model} is missing. Download it with: python -m spacy download {model}")


def load_parser(name: str, model: str | None) -> Callable[[Sequence[Sentences]], list[Parse]]:
    check_parser(name, model)
    return SpacyParser(model) if name == "spacy" else StanzaParser(model)


class SpacyParser:
    def __init__(self, model: str | None) -> None:
        import spacy

        spacy.prefer_gpu()
        self.nlp = spacy.load(model or _SPACY_MODEL, exclude=_UNUSED_SPACY_PIPES)

    def __call__(self, texts: Sequence[Sentences]) -> list[Parse]:
        documents = self.nlp.pipe(map(self._document, texts), batch_size=64)
        parses = []
        for sentences, document in zip(texts, documents, strict=True):
            parse = Parse([], [], pronoun_chains(sentences))  # spaCy has no coreference.
            for token in document:
                parse.heads.append(-1 if token.head.i == token.i else token.head.i)
                parse.relations.append(token.dep_)
            parses.append(parse)
        return parses

    def _document(self, sentences: Sentences) -> Any:
        from spacy.tokens import Doc

        starts_sentence = []
        for words in sentences:
            starts_sentence += [True] + [False] * (len(words) - 1)
        return Doc(self.nlp.vocab, words=list(chain(*sentences)), sent_starts=starts_sentence)


def pronoun_chains(sentences: Sentences) -> list[list[int]]:
    """Link each third-person pronoun to the last mention in its sentence or the one before."""
    chains: list[list[int]] = []
    last_mentioned_in = 0
    position = 0
    for sentence, words in enumerate(sentences):
        for word in words:
            if word[:-1] == MASK and word[-1].isupper():
                chains.append([position])
                last_mentioned_in = sentence
            elif word.lower() in _PRONOUNS and chains and sentence - last_mentioned_in <= 1:
                chains[-1].append(position)
            position += 1
    return [linked for linked in chains if len(linked) > 1]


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
            raise _incomplete_stanza_models(model, first_line(error)[:160]) from None

    def __call__(self, texts: Sequence[Sentences]) -> list[Parse]:
        # Its coreference model takes a document at a time, and would link words across texts that were joined.
        return [_parse_of(self.pipeline(sentences)) for sentences in texts]


def _parse_of(document: Any) -> Parse:
    """Return the parse in a Stanza document. A mention of several words is linked by its head word."""
    parse = Parse([], [], [])
    sentence_starts = []
    for sentence in document.sentences:
        start = len(parse.heads)
        sentence_starts.append(start)
        for word in sentence.words:
            parse.heads.append(start + word.head - 1 if word.head else -1)  # Stanza counts from 1, and 0 is the root.
            parse.relations.append(word.deprel)
    for coreference in document.coref:
        head_words = set()
        for mention in coreference.mentions:
            start = sentence_starts[mention.sentence]
            span = range(start + mention.start_word, start + mention.end_word)
            head_words.add(next(word for word in span if parse.heads[word] not in span))
        if len(head_words) > 1:
            parse.chains.append(sorted(head_words))
    return parse


def _stanza_folder(model: str | None) -> str:
    # Stanza reads this variable too, but importing Stanza would import torch.
    if folder := model or os.environ.get("STANZA_RESOURCES_DIR"):
        return folder
    from stanza.resources.common import DEFAULT_MODEL_DIR

    return str(DEFAULT_MODEL_DIR)


def _incomplete_stanza_models(model: str | None, cause: str) -> PcctError:
    # A Pipeline fetches the transformer that the coreference model adapts, which stanza.download() leaves out.
    arguments = f"'en', processors='{_STANZA_PROCESSORS}'"
    if model:
        arguments += f", dir={model!r}"
    return PcctError(
        f"Stanza's English models in {_stanza_folder(model)} are not whole ({cause}). Use --parser spacy, or fetch "
        f"""them on every node with: python -c "import stanza; stanza.Pipeline({arguments})\""""
    )
