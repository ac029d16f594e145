"""Having a generative model say, in a few words, what a text praises or blames."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from babel import Locale

from pcct_ray.aspects.settings import Settings
from pcct_ray.corpus.text.cleaning import clean_text, spell_out_emoji
from pcct_ray.models.answer_cache import CachedModel, ModelFunction
from pcct_ray.models.endpoint.messages import Prompt, object_schema

if TYPE_CHECKING:
    from pcct_ray.models.endpoint.endpoint import Endpoint

SUMMARISER_GIB = 6

# These examples are model-written. The model sometimes copies one, so their aspects are general ones.
# None of them says "no aspect", since the model would then say that of a third of all texts.
_SUMMARY_EXAMPLES = """\
Each comment is followed by its point, and by the general aspect that it praises, blames or asks about.

Comment: Ordered in May and it only turned up in July, shocking.
Point: order arrived weeks late (delivery time)

Comment: The instructor took time with every one of us, lovely man
Point: instructor was patient (staff attitude)

Comment: These boots cost half what the others do
Point: cheaper than others (price)

Comment: Took my son two minutes to figure out the Zeno remote
Point: remote is simple to learn (ease of use)

Comment: Why is there still no way to sort the list by date?
Point: cannot sort by date (missing features)

Comment: Where can I find the manual for last year's model?
Point: asks where the manual is (instructions)

Comment: Der Reißverschluss war nach einer Woche kaputt.
Point: zip broke within a week (durability)

Comment:"""
_TRANSLATION_EXAMPLES = """These are the names of topics in customer reviews, each with its translation.

English: delivery time
French: délai de livraison

English: durability
Italian: durata

English: staff attitude
Spanish: actitud del personal

English:"""
_SERVER_INSTRUCTIONS = """You read one review, ticket or post. Answer in its language.
Give its point in under eight words, such as "order arrived weeks late".
Give the general aspect that it praises, blames or asks about in one to three words, such as "delivery time".
An aspect is not how the writer feels, and not what the product is called. For a bare verdict, leave both empty.
Answer with JSON alone: {"point": "...", "aspect": "..."}"""
_SERVER_SCHEMA = object_schema(point={"type": "string"}, aspect={"type": "string"})


class Summary(NamedTuple):
    point: str
    aspect: str


class Summariser:
    """The stage that takes `text`, and returns its Summary. The aspect is in the corpus's language, if it has one."""

    def __init__(self, settings: Settings) -> None:
        name = settings.summariser
        self.complete: Callable[[Sequence[tuple[str, str, str]]], list[str]]
        self.complete = CachedModel(partial(_load_completer, name), name, "lines", settings.cache)
        self.language = None if settings.is_english else Locale("en").languages.get(settings.language)

    def __call__(self, table: pa.Table) -> pa.Table:
        texts = [spell_out_emoji(clean_text(text)) for text in table["text"].to_pylist()]
        lines = self.complete([(_SUMMARY_EXAMPLES, f" {text}", "\nPoint:") for text in texts])
        summaries = list(map(parse_summary, lines))
        if self.language:
            aspects = sorted({summary.aspect for summary in summaries} - {""})
            prompts = [(_TRANSLATION_EXAMPLES, f" {aspect}", f"\n{self.language}:") for aspect in aspects]
            translations = dict(zip(aspects, self.complete(prompts), strict=True))
            summaries = [Summary(point, translations.get(aspect, "")) for point, aspect in summaries]
        return _as_table(summaries)


def summarise_by_server(texts: Sequence[str], endpoint: "Endpoint") -> pa.Table:
    """Return each text's Summary, or nulls where the server did not answer."""
    prompts = [Prompt(_SERVER_INSTRUCTIONS, text, _SERVER_SCHEMA) for text in texts]
    endpoint.announce(prompts, len(prompts))
    rows = [answer or {} for answer in endpoint.ask(prompts)]
    return pa.Table.from_pylist(rows, _as_table([]).schema)


def with_summaries(sample: pa.Table, rows: np.ndarray, summaries: pa.Table) -> pa.Table:
    """Return the sample with the summaries of these rows as further columns, which are null in its other rows."""
    places = pc.index_in(np.arange(len(sample)), pa.array(rows))
    for name in Summary._fields:
        sample = sample.append_column(name, summaries[name].take(places))
    return sample


def parse_summary(line: str) -> Summary:
    """Read "point (aspect)". A line with no brackets is both."""
    point, _, rest = line.partition("(")
    point = point.strip()
    aspect = re.sub(r"\).*", "", rest).strip() or point
    return Summary(point, aspect)


def _as_table(summaries: Sequence[Summary]) -> pa.Table:
    schema = pa.schema(dict.fromkeys(Summary._fields, pa.string()))
    return pa.Table.from_pylist([summary._asdict() for summary in summaries], schema)


def _load_completer(name: str) -> ModelFunction:
    from pcct_ray.models.completion import LineCompleter  # Only workers import this, and torch.

    completer = LineCompleter(name)

    def complete(prompts: Sequence[tuple[str, str, str]]) -> list[str]:
        prefix, _, cue = prompts[0]  # One call has the same for all.
        return completer(prefix, [text for _, text, _ in prompts], cue)

    return complete
