"""PCCT's prompt: a text, then a template whose mask the language model fills. Making one needs no torch."""

from collections.abc import Sequence

from pcct_ray.aspects.settings import MASK
from pcct_ray.models.tokens import Ids, PlainTokens
from pcct_ray.models.windows import Windows


def template_ids(tokens: PlainTokens, template: str) -> Ids:
    before, after = template.split(MASK)
    left, right = tokens.plain([f" {before}".rstrip(), after])
    return [*left, tokens.mask, *right]


def prompt_windows(tokens: PlainTokens, texts: Sequence[str], template: str, size: int) -> Windows:
    """Return each text's windows, with the template at the end of every one."""
    return tokens.windows(list(map(_as_sentence, texts)), size, template_ids(tokens, template))


def prompts(tokens: PlainTokens, texts: Sequence[str], template: str, size: int | None = None) -> list[Ids]:
    """Return each text's first window, of at most `size` tokens or as many as the model can read."""
    return tokens.first_windows(list(map(_as_sentence, texts)), size or tokens.limit, template_ids(tokens, template))


def _as_sentence(text: str) -> str:
    """End the text with a full stop, which the paper puts before the template."""
    return text if text.rstrip().endswith((".", "!", "?")) else f"{text}."
