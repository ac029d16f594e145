"""Asking an instruction-tuned model multiple-choice questions."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from pcct_ray.models.batches import in_batches, pad_batch
from pcct_ray.models.int8_linear import has_int8, quantise_linear_layers
from pcct_ray.models.precision import bf16, has_fast_bf16
from pcct_ray.models.pretrained import best_device, load_generator
from pcct_ray.models.quantisation import CALIBRATION
from pcct_ray.models.sequences import Ids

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
        if precision == "auto":
            precision = "int8" if has_int8(self.device) else "bf16" if has_fast_bf16(self.device) else "float32"
        model, self.tokens = load_generator(name, torch.bfloat16 if precision == "bf16" else torch.float32)
        self.model, self.precision = model.to(self.device), precision
        self.opening, self.closing, self.indent = self._frame()
        self.special = set(self.tokens.tokenizer.all_special_ids)
        self.end = self.tokens.tokenizer.eos_token_id or self.tokens.pad
        for module in self.model.modules():
            if type(module).__name__ == "NewGELUActivation":  # The same function in one pass, where this takes eight.
                module.forward = partial(nn.functional.gelu, approximate="tanh")
        if precision == "int8":
            prompts = [
                f'"{" ".join(CALIBRATION[start::4])}"\nIs this good?\nOPTIONS:\n- yes\n- no' for start in range(4)
            ]
            questions = [Question(prompt, ("yes", "not at all")) for prompt in prompts]
            quantise_linear_layers(self.model, partial(self, questions))
            for parameter in self.model.parameters():  # The few that are left would keep the whole file mapped.
                parameter.data = parameter.data.clone()

    @torch.no_grad()
    def __call__(self, questions: Sequence[Question]) -> list[np.ndarray]:
        """Return, for each question, its options' log-likelihoods."""
        prompts = [[*self.opening, *ids, *self.closing] for ids in self._ids(list(map(self._worded, questions)))]
        spell = lru_cache(self._option_ids)

        def score(group: np.ndarray) -> list[np.ndarray]:
            options = [spell(questions[row].options, questions[row].by_beginning) for row in group]
            return self._score([prompts[row] for row in group], options)

        answers: dict[int, np.ndarray] = {}
        with bf16(self.device, self.precision == "bf16"):
            for group, found in in_batches(score, list(map(len, prompts)), self.device):
                answers.update(zip(group, found, strict=True))
        return [answers[row] for row in range(len(questions))]

    def _worded(self, question: Question) -> str:
        """A chat model would begin a sentence of its own, unless it is told what to answer."""
        if self.model.config.is_encoder_decoder:
            return question.prompt
        return f"{question.prompt}\nAnswer with exactly one of: {', '.join(question.options)}."

    def _frame(self) -> tuple[Ids, Ids, str]:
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

    def _ids(self, texts: Sequence[str]) -> list[Ids]:
        """A SentencePiece vocabulary can spell `</s>` as the token that ends a prompt, so special ids are dropped."""
        return [[token for token in ids if token not in self.special] for ids in self.tokens.plain(texts)]

    def _option_ids(self, options: Sequence[str], by_beginning: bool) -> list[Ids]:
        """An option that begins another one must end there, or "food" would count "food safety" as its own."""
        spelt = self._ids([self.indent + option for option in options])
        scored = []
        for ids in spelt:
            shared = max((_shared_length(ids, other) for other in spelt if other != ids), default=0)
            length = shared + 1 if by_beginning else max(shared + 1, len(ids))
            scored.append([*ids, self.end][:length])
        return scored

    def _score(self, prompts: list[Ids], options: list[list[Ids]]) -> list[np.ndarray]:
        """Each prompt is read once. Options of several tokens need a second pass, which reuses that."""
        owners = np.repeat(np.arange(len(prompts)), list(map(len, options)))
        flat = [ids for found in options for ids in found]
        reader = (_EncoderDecoder if self.model.config.is_encoder_decoder else _Decoder)(self.model, self.tokens.pad)
        first = reader.start(prompts).float().log_softmax(-1)
        scores = first[owners.tolist(), [ids[0] for ids in flat]]
        longer = [index for index, ids in enumerate(flat) if len(ids) > 1]
        if longer:
            given = pad_batch([flat[index][:-1] for index in longer], self.tokens.pad, self.device)["input_ids"]
            logits = reader.carry_on(torch.tensor(owners[longer], device=self.device), given)
            for index, following in zip(longer, logits, strict=True):
                rest = flat[index][1:]
                scores[index] += following.float().log_softmax(-1)[range(len(rest)), rest].sum()
        return [found.cpu().numpy() for found in scores.split(list(map(len, options)))]


class _EncoderDecoder:
    def __init__(self, model: Any, pad: int) -> None:
        self.model, self.pad = model, pad

    def start(self, prompts: list[Ids]) -> Tensor:
        """Return the logits of each answer's first token."""
        batch = pad_batch(prompts, self.pad, self.model.device)
        self.mask = batch["attention_mask"]
        first = torch.full_like(self.mask[:, :1], self.model.generation_config.decoder_start_token_id)
        self.output = self.model(**batch, decoder_input_ids=first, use_cache=True)
        return self.output.logits[:, 0]

    def carry_on(self, owners: Tensor, ids: Tensor) -> Tensor:
        """Return the logits that follow each of `ids`, whose rows answer the prompts numbered `owners`, in order.

        A prompt's options take turns. To copy its keys and values for each would take longer than the model does.
        """
        cache, encoded = self.output.cache, (self.output.encoder_last_hidden_state,)
        turns = torch.arange(len(owners), device=owners.device) - torch.searchsorted(owners, owners)
        logits = self.output.logits.new_empty((*ids.shape, self.output.logits.shape[-1]))
        for turn in turns.unique():
            rows = turns == turn
            given = ids.new_full((len(self.mask), ids.shape[1]), self.pad)
            given[owners[rows]] = ids[rows]
            output = self.model(encoder_outputs=encoded, attention_mask=self.mask, decoder_input_ids=given, cache=cache)
            logits[rows] = output.logits[owners[rows]]
            cache.crop(-ids.shape[1])
        return logits


class _Decoder:
    def __init__(self, model: Any, pad: int) -> None:
        self.model, self.pad = model, pad

    def start(self, prompts: list[Ids]) -> Tensor:
        """Return the logits of each answer's first token. Padding goes on the left, so the prompts end together."""
        backwards = pad_batch([ids[::-1] for ids in prompts], self.pad, self.model.device)
        batch = {name: value.flip(1) for name, value in backwards.items()}
        self.mask = batch["attention_mask"]
        self.output = self.model(**batch, position_ids=_positions(self.mask), use_cache=True, logits_to_keep=1)
        return self.output.logits[:, -1]

    def carry_on(self, owners: Tensor, ids: Tensor) -> Tensor:
        """Return the logits that follow each of `ids`, whose rows answer the prompts numbered `owners`."""
        cache = self.output.cache
        cache.reorder_cache(owners)
        mask = torch.cat([self.mask[owners], torch.ones_like(ids)], dim=1)
        positions = _positions(mask)[:, -ids.shape[1] :]
        return self.model(input_ids=ids, attention_mask=mask, position_ids=positions, cache=cache).logits


def _positions(mask: Tensor) -> Tensor:
    return (mask.cumsum(1) - 1).clamp_min(0)


def _shared_length(first: Ids, second: Ids) -> int:
    """Return how many tokens both begin with."""
    differences = (place for place, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(differences, min(len(first), len(second)))
