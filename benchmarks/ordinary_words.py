"""Write the list of English words that a name can be mistaken for.

The NLI model's tokenizer keeps case, and knows how likely each word is on the web with a capital and without.
"""

import json
import math
import textwrap
from pathlib import Path

from huggingface_hub import hf_hub_download

from pcct_ray.models.hub import hub_options
from pcct_ray.preference.entities.ordinary_words import WORDS_FILE
from pcct_ray.preference.settings import PreferenceSettings

KINDS = {"common": (3500, 2.0), "ordinary": (15_000, 0.2)}
"""How far down the words by frequency a kind goes, and the least odds of lower case against a capital."""


def main() -> None:
    model = PreferenceSettings.encoder
    tokenizer = json.loads(Path(hf_hub_download(model, "tokenizer.json", **hub_options(model))).read_bytes())
    scores = {piece[1:]: score for piece, score in tokenizer["model"]["vocab"] if piece.startswith("▁")}
    words = [word for word in scores if word.isascii() and word.isalpha() and word.islower()]
    words.sort(key=lambda word: -scores[word])
    lines, taken = [f"# Written by benchmarks/ordinary_words.py from the tokenizer of {model}."], set[str]()
    for kind, (depth, odds) in KINDS.items():
        leads = {word: scores[word] - scores.get(word.capitalize(), -math.inf) for word in words[:depth]}
        found = {word for word, lead in leads.items() if lead >= math.log(odds)} - taken
        lines += [f'{kind} = """', *textwrap.wrap(" ".join(sorted(found)), 120), '"""']
        taken |= found
    WORDS_FILE.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
