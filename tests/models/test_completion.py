"""Finishing lines with a tiny decoder-only model."""

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from pcct_ray.models import completion
from pcct_ray.models.completion import LineCompleter

PREFIX = "the food was good. the staff was rude."
CUE = "it is about"


@torch.no_grad()
def written_alone(completer, text):
    ids = completer.tokens.opening + completer.tokens.plain([f"{PREFIX} {text} {CUE}"])[0]
    start = len(ids)
    for _ in range(completion._MAX_NEW_TOKENS):
        ids.append(completer.model(torch.tensor([ids])).logits[0, -1].argmax().item())
    return completer.tokens.tokenizer.decode(ids[start:], skip_special_tokens=True).strip()


def test_no_text_changes_what_is_written_after_another(tiny_chat, reviews, monkeypatch):
    monkeypatch.setattr(completion, "_TEXTS_PER_PACK", 3)
    completer = LineCompleter(tiny_chat, "float32")
    texts = ["", "soup", *reviews[:5]]
    expected = [written_alone(completer, text) for text in texts]
    assert len(set(expected)) == len(texts)
    cued = [(text, CUE) for text in texts]
    assert completer(PREFIX, cued) == expected
    assert completer(PREFIX, cued[::-1]) == expected[::-1]


def test_a_line_ends_at_the_end_token(tiny_chat):
    completer = LineCompleter(tiny_chat, "float32")
    [line] = completer(PREFIX, [("soup", CUE)])
    [ids] = completer.tokens.plain([line])
    completer.tokens.tokenizer.eos_token_id = ids[0]
    [shorter] = completer(PREFIX, [("soup", CUE)])
    assert len(shorter.split()) <= 1 < len(line.split())


def test_weights_that_are_stored_in_bf16_are_computed_in_8_bits(tiny_chat, tmp_path):
    AutoModelForCausalLM.from_pretrained(tiny_chat, dtype=torch.bfloat16).save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(tiny_chat).save_pretrained(tmp_path)
    ids = torch.arange(5, 40)[None]
    rough, exact = (LineCompleter(str(tmp_path), kind).model(ids).logits.detach() for kind in ("int8", "float32"))
    assert rough.dtype == torch.float32
    assert torch.cosine_similarity(rough, exact, dim=-1).mean() == pytest.approx(1, abs=0.01)
    assert not torch.equal(rough, exact)
