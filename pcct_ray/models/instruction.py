"""Asking an instruction-tuned model multiple-choice questions."""

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pcct_ray.models.int8 import CALIBRATION_TEXTS, quantise_linear_layers
from pcct_ray.models.pretrained import best_device, load_generator
from pcct_ray.models.runtime import bf16, fastest_precision, in_batches, pad_batch
from pcct_ray.models.tokens import Ids

_PLACEHOLDER = "PCCT-PROMPT"


class Question(NamedTuple):
    prompt: str
    options: tuple[str, ...]
    by_beginning: bool = False
    """Whether to score an option only as far as the first token that no other option shares.

    The rest would only be copied from the prompt, and would cost further passes of the model.
    """


class InstructionModel:
    """Scores each option of a question by the likelihood of its tokens.

    Args:
        name: The hub name or folder of an encoder-decoder or decoder-only model.
        precision: `float32`, `bf16`, `int8`, or `auto` for the quickest of them on the device.
    """

    def __init__(self, name: str, precision: str = "auto") -> None:
        self.device = best_device()
        self.precision = fastest_precision(self.device) if precision == "auto" else precision
        model, self.tokens = load_generator(name, self.precision)
        self.model = model.to(self.device)
        self.opening, self.closing, self._option_prefix = self._prompt_template()
        self._special_ids = set(self.tokens.tokenizer.all_special_ids)
        if self.precision == "int8":
            self._quantise()

    @torch.no_grad()
    def __call__(self, questions: Sequence[Question]) -> list[np.ndarray]:
        """Return, for each question, its options' log-likelihoods."""
        texts = [self._prompt_text(question) for question in questions]
        prompts = [self.opening + ids + self.closing for ids in self._encode(texts)]
        encode_options = lru_cache(self._encode_options)

        def score(rows: np.ndarray) -> list[np.ndarray]:
            options = [encode_options(questions[row].options, questions[row].by_beginning) for row in rows]
            return self._score_batch([prompts[row] for row in rows], options)

        scores_by_row: dict[int, np.ndarray] = {}
        with bf16(self.device, self.precision == "bf16"):
            for rows, scores in in_batches(score, list(map(len, prompts)), self.device):
                scores_by_row.update(zip(rows, scores, strict=True))
        return [scores_by_row[row] for row in range(len(questions))]

    def _prompt_template(self) -> tuple[Ids, Ids, str]:
        """Return the tokens that go before and after a prompt, and the text that goes before an option."""
        tokenizer = self.tokens.tokenizer
        if tokenizer.chat_template:
            message = [{"role": "user", "content": _PLACEHOLDER}]
            chat = tokenizer.apply_chat_template(
                message, tokenize=False, add_generation_prompt=True, enable_thinking=False
            )
            opening, closing = tokenizer(chat.split(_PLACEHOLDER), add_special_tokens=False)["input_ids"]
            return opening, closing, ""
        if self.model.config.is_encoder_decoder:
            return self.tokens.opening, self.tokens.closing, ""
        return self.tokens.opening, self.tokens.plain(["\nAnswer:"])[0], " "

    def _quantise(self) -> None:
        """Convert the linear layers to 8 bits, calibrated on four made-up questions."""
        questions = []
        for start in range(4):
            text = " ".join(CALIBRATION_TEXTS[start::4])
            questions.append(Question(f'"{text}"\nIs this good?\nOPTIONS:\n- yes\n- no', ("yes", "not at all")))
        quantise_linear_layers(self.model, partial(self, questions))

    def _prompt_text(self, question: Question) -> str:
        if self.model.config.is_encoder_decoder:
            return question.prompt
        # A chat model would begin a sentence of its own, unless it is told what to answer.
        return f"{question.prompt}\nAnswer with exactly one of: {', '.join(question.options)}."

    def _encode(self, texts: Sequence[str]) -> list[Ids]:
        """Return the texts' ids without special ones. SentencePiece would let a text's `</s>` end the prompt."""
        encoded = []
        for ids in self.tokens.plain(texts):
            encoded.append([token for token in ids if token not in self._special_ids])
        return encoded

    def _encode_options(self, options: Sequence[str], by_beginning: bool) -> list[Ids]:
        """Return the tokens by which each option is scored."""
        encoded = self._encode([self._option_prefix + option for option in options])
        end_token = self.tokens.tokenizer.eos_token_id or self.tokens.pad
        scored = []
        for ids in encoded:
            distinct_length = _shared_prefix_length(ids, encoded) + 1
            length = distinct_length if by_beginning else max(distinct_length, len(ids))
            # An option that is a prefix of another gets the end token, or "food" would also score for "food safety".
            scored.append([*ids, end_token][:length])
        return scored

    def _score_batch(self, prompts: list[Ids], options_by_prompt: list[list[Ids]]) -> list[np.ndarray]:
        """Score the options' first tokens in one pass over the prompts, and their other tokens from its cache."""
        option_counts = list(map(len, options_by_prompt))
        prompt_rows = np.repeat(np.arange(len(prompts)), option_counts)
        options = list(chain.from_iterable(options_by_prompt))
        pass_class = _EncoderDecoderPass if self.model.config.is_encoder_decoder else _DecoderPass
        prompt_pass = pass_class(self.model, prompts, self.tokens.pad)
        first_tokens = [ids[0] for ids in options]
        scores = prompt_pass.first_logits.float().log_softmax(-1)[prompt_rows.tolist(), first_tokens]

        longer = [index for index, ids in enumerate(options) if len(ids) > 1]
        if longer:
            inputs = pad_batch([options[index][:-1] for index in longer], self.tokens.pad, self.device)["input_ids"]
            next_logits = prompt_pass.next_logits(torch.tensor(prompt_rows[longer], device=self.device), inputs)
            for index, logits in zip(longer, next_logits, strict=True):
                targets = options[index][1:]
                scores[index] += logits.float().log_softmax(-1)[range(len(targets)), targets].sum()
        return np.split(scores.cpu().numpy(), np.cumsum(option_counts)[:-1])


class _EncoderDecoderPass:
    """A pass over some prompts. It gives the logits of each answer's first token, and keeps the keys and values."""

    def __init__(self, model: Any, prompts: list[Ids], pad: int) -> None:
        batch = pad_batch(prompts, pad, model.device)
        self.model = model
        self.pad = pad
        self.mask = batch["attention_mask"]
        start_tokens = torch.full_like(self.mask[:, :1], model.generation_config.decoder_start_token_id)
        self.output = model(**batch, decoder_input_ids=start_tokens, use_cache=True)
        self.first_logits = self.output.logits[:, 0]

    def next_logits(self, prompt_rows: Tensor, ids: Tensor) -> Tensor:
        """Return the logits that follow each of `ids`, whose rows answer the prompts in the sorted `prompt_rows`."""
        cache = self.output.cache
        encoded = (self.output.encoder_last_hidden_state,)
        logits = self.first_logits.new_empty((*ids.shape, self.first_logits.shape[-1]))
        # Turn n scores the nth option of every prompt, which is quicker than copying the cache for each option.
        turns = torch.arange(len(ids), device=ids.device) - torch.searchsorted(prompt_rows, prompt_rows)
        for turn in turns.unique():
            rows = turns == turn
            batch = ids.new_full((len(self.mask), ids.shape[1]), self.pad)
            batch[prompt_rows[rows]] = ids[rows]
            output = self.model(encoder_outputs=encoded, attention_mask=self.mask, decoder_input_ids=batch, cache=cache)
            logits[rows] = output.logits[prompt_rows[rows]]
            cache.crop(-ids.shape[1])
        return logits


class _DecoderPass:
    """A pass over some prompts by a decoder-only model. They are padded on the left, so that they end together."""

    def __init__(self, model: Any, prompts: list[Ids], pad: int) -> None:
        backwards = pad_batch([ids[::-1] for ids in prompts], pad, model.device)
        batch = {name: value.flip(1) for name, value in backwards.items()}
        self.model = model
        self.mask = batch["attention_mask"]
        self.output = model(**batch, position_ids=_position_ids(self.mask), use_cache=True, logits_to_keep=1)
        self.first_logits = self.output.logits[:, -1]

    def next_logits(self, prompt_rows: Tensor, ids: Tensor) -> Tensor:
        cache = self.output.cache
        cache.reorder_cache(prompt_rows)
        mask = torch.cat([self.mask[prompt_rows], torch.ones_like(ids)], dim=1)
        positions = _position_ids(mask)[:, -ids.shape[1] :]
        return self.model(input_ids=ids, attention_mask=mask, position_ids=positions, cache=cache).logits


def _position_ids(mask: Tensor) -> Tensor:
    return (mask.cumsum(1) - 1).clamp_min(0)


def _shared_prefix_length(ids: Ids, options: list[Ids]) -> int:
    """Return the length of the longest beginning that `ids` shares with a different option."""
    length = 0
    for other in options:
        while other != ids and other[: length + 1] == ids[: length + 1]:
            length += 1
    return length
