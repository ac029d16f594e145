"""From texts to the windows that a saved model reads. This needs no weights, so it can run ahead of a GPU."""

from collections.abc import Sequence

import pyarrow as pa

from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.pcct.prompts import prompt_windows
from pcct_ray.models.tokens import PlainTokens, saved_tokens
from pcct_ray.models.windows import SPANS, WINDOWS, Windows
from pcct_ray.runs.storage import Location


def text_windows(tokens: PlainTokens, manifest: Manifest, texts: Sequence[str]) -> Windows:
    """Return the windows of token ids in which the model reads each text."""
    if manifest.is_paper:
        return prompt_windows(tokens, texts, manifest.template, manifest.window)
    return tokens.windows(texts, manifest.window, reads_emoji=manifest.reads_emoji)


class Tokeniser:
    """The stage that adds each segment's WINDOWS and SPANS."""

    def __init__(self, model: Location) -> None:
        self.manifest = Manifest.load(model)
        with model.local_folder(without=(".safetensors",)) as folder:
            tokens = saved_tokens(folder / "encoder")
            if tokens is None:
                from pcct_ray.models.pretrained import load_tokens

                tokens = load_tokens(str(folder / "encoder"))
        self.tokens = tokens

    def __call__(self, segments: pa.Table) -> pa.Table:
        windows = text_windows(self.tokens, self.manifest, segments["text"].to_pylist())
        return segments.append_column(WINDOWS, windows.ids).append_column(SPANS, windows.spans)
