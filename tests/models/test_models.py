import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import torch
import transformers
from conftest import STUDENT
from hypothesis import given
from hypothesis import strategies as st

from pcct_ray.aspects.pcct.mask_filler import MaskFiller
from pcct_ray.aspects.pcct.prompts import template_ids
from pcct_ray.corpus.text.cleaning import chunk_text, clean_text
from pcct_ray.models.int8 import fit_input_scaling, quantise_layer
from pcct_ray.models.pretrained import load_pretrained, load_tokens, word_logits
from pcct_ray.models.runtime import pad_batch, run_by_length
from pcct_ray.models.tokens import saved_tokens
from pcct_ray.models.windows import SPANS, WINDOWS, Windows

CPU = torch.device("cpu")


def test_markup_does_not_reach_the_model():
    assert clean_text("fish &amp; chips<br />R&D at <5 &#34;ok&#34; &copy=1") == 'fish & chips R&D at <5 "ok" &copy=1'


@given(st.text("ab ", max_size=300), st.integers(4, 40))
def test_pieces_are_short_and_lose_nothing(text, size):
    found = chunk_text(text, size)
    assert all(0 < len(piece) <= size for piece in found)
    assert "".join(found).replace(" ", "") == text.replace(" ", "")


@given(st.integers(0, 500), st.integers(4, 60))
def test_windows_cover_every_token(length, room):
    windows = Windows.cut(np.arange(length), np.zeros((length, 2), np.int32), np.array([0, length]), room, [], [])
    rows = windows.sequences.to_pylist()
    assert {token for row in rows for token in row} == set(range(length))
    assert {len(row) for row in rows} == {min(length, room)}
    assert all(len(set(first) & set(second)) >= room // 5 for first, second in pairwise(rows))


def test_special_tokens_in_a_text_are_only_text(tiny_lm):
    _, tokens = load_pretrained(tiny_lm, "masked-lm")
    [window] = tokens.first_windows(["the [MASK] was [SEP] good"], 64, template_ids(tokens, "The [MASK] category."))
    assert window.count(tokens.mask) == 1
    assert window.count(tokens.closing[0]) == 1
    [pair], _ = tokens.pairs(["a [SEP] b"], ["c [MASK]"])
    assert (pair.count(tokens.closing[0]), pair.count(tokens.mask)) == (2, 0)


@given(st.lists(st.lists(st.integers(1, 9), min_size=1, max_size=400), min_size=1, max_size=30))
def test_batching_keeps_the_order(sequences):
    sums = run_by_length(lambda batch: (batch["input_ids"] * batch["attention_mask"]).sum(1), sequences, 7, CPU)
    assert sums.tolist() == list(map(sum, sequences))


def test_the_head_at_the_mask_agrees_with_the_whole_head(tiny_lm):
    model, tokens = load_pretrained(tiny_lm, "masked-lm")
    batch = pad_batch([[2, 9, tokens.mask, 3], [2, tokens.mask, 3]], tokens.pad, CPU)
    positions = batch["input_ids"] == tokens.mask
    torch.testing.assert_close(word_logits(model, batch, positions), model(**batch).logits[positions])


def test_top_words_agree_with_the_fill_mask_pipeline(tiny_lm):
    filler = MaskFiller(tiny_lm)
    [found] = filler.after_prompt(["good food"], "The [MASK] category is discussed.", 10)
    reference = transformers.pipeline("fill-mask", model=tiny_lm)(
        "good food. The [MASK] category is discussed.", top_k=60
    )
    assert found.tolist() == [row["token_str"] for row in reference if row["token"] in filler.words][:10]


@pytest.mark.parametrize("length", [3, 17, 31, 32, 100])
def test_trimming_relative_positions_changes_no_result(tiny_nli, length):
    trimmed, _ = load_pretrained(tiny_nli, "nli")
    plain = transformers.AutoModelForSequenceClassification.from_pretrained(tiny_nli).eval()
    ids = torch.randint(5, 200, (2, length), generator=torch.Generator().manual_seed(length))
    torch.testing.assert_close(trimmed(ids).logits, plain(ids).logits)


def test_two_threads_can_run_one_deberta_on_texts_of_different_lengths(tiny_nli):
    model, _ = load_pretrained(tiny_nli, "nli")
    inputs = [torch.arange(5, 5 + length)[None] for length in (4, 20)]
    expected = [model(ids).logits for ids in inputs]
    meeting = threading.Barrier(2, timeout=60)

    def wait_for_the_other(*_):
        meeting.wait()

    # Both threads have trimmed the positions by then, and neither has used them.
    model.base_model.encoder.layer[0].attention.self.value_proj.register_forward_pre_hook(wait_for_the_other)
    with ThreadPoolExecutor(2) as threads:
        torch.testing.assert_close([output.logits for output in threads.map(model, inputs)], expected)


def test_a_batch_that_runs_out_of_memory_is_halved():
    def sums(batch):
        if len(batch["input_ids"]) > 3:
            raise torch.OutOfMemoryError
        return batch["input_ids"].sum(1)

    with torch.no_grad():
        assert run_by_length(sums, [[number] for number in range(20)], 0, CPU).tolist() == list(range(20))


@given(st.lists(st.lists(st.lists(st.integers(0, 9), max_size=4), max_size=3), max_size=6), st.integers(0, 2))
def test_windows_survive_a_table(windows, skipped):
    spans = [[[[token, token + 1] for token in row] for row in text] for text in windows]
    stored = Windows.in_table(pa.table([windows, spans], pa.schema([WINDOWS, SPANS]))[skipped:])
    backwards = stored.take(np.arange(len(stored.counts))[::-1])
    expected = windows[skipped:][::-1]
    assert backwards.sequences.to_pylist() == [row for text in expected for row in text]
    assert backwards.spans.to_pylist() == spans[skipped:][::-1]
    assert backwards.counts.tolist() == list(map(len, expected))


def test_the_tokenizers_library_alone_gives_the_tokens_of_transformers(tiny_lm, reviews):
    texts = [*reviews[:40], "The [MASK] was [SEP] Caf\u00e9 \u597d", ""]
    for folder in (Path(tiny_lm), STUDENT / "encoder"):
        alone, usual = saved_tokens(folder), load_tokens(str(folder))
        assert (alone.limit, alone.mask) == (usual.limit, usual.mask)
        assert alone.windows(texts, 16).ids == usual.windows(texts, 16).ids
        expected = usual.tokenizer(texts, add_special_tokens=False, split_special_tokens=True)
        assert alone.plain(texts) == expected["input_ids"]


def test_as_printed_any_token_can_be_a_keyword(tiny_lm):
    usual, printed = (set(MaskFiller(tiny_lm, any_token=choice).spelling) for choice in (False, True))
    assert {"##s", "!"} < printed - usual and "[SEP]" not in printed


def test_two_threads_can_fill_masks_with_one_model(tiny_lm):
    filler, meeting = MaskFiller(tiny_lm), threading.Barrier(2, timeout=60)
    texts = [["good food"], ["the staff was rude", "cold soup"]]

    def fill(some):
        return filler.after_prompt(some, "So [MASK].", 5).tolist()

    def wait_for_the_other(*_):
        meeting.wait()

    expected = list(map(fill, texts))
    with filler.model.base_model.register_forward_pre_hook(wait_for_the_other), ThreadPoolExecutor(2) as threads:
        assert list(threads.map(fill, texts)) == expected


@given(st.integers(0, 1000), st.integers(2, 41), st.floats(1, 100))
@torch.no_grad()
def test_eight_bits_never_overflow_and_keep_the_mean_output(seed, width, outlier):
    torch.manual_seed(seed)
    layer, seen = torch.nn.Linear(width, 16), torch.randn(50, width) + 1
    seen[:, 0] *= outlier
    scaling = fit_input_scaling(seen)
    integers, scales, bias = quantise_layer(layer, scaling)
    assert 255 * integers.int().unfold(0, 2, 2).sum(2).abs().max() < 2**15
    stored = (seen / scaling.smoothing / scaling.scale).round() + scaling.zero_point
    assert -1 <= stored.min() <= stored.max() <= 256
    rounded = seen / scaling.smoothing @ (integers * scales) + bias
    torch.testing.assert_close(rounded.mean(0), layer(seen).mean(0), atol=1e-4, rtol=1e-4)
    assert (rounded - layer(seen)).std() < 0.02 * layer(seen).std()
