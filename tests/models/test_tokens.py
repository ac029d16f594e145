"""Tokenising word by word gives each tokenizer's own ids, and spans in the text as it was before cleaning."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

from pcct_ray.corpus.text.cleaning import clean_text, clean_with_emoji_names, may_need_cleaning
from pcct_ray.models.tokens import PlainTokens, Tokens

ASCII = [
    "food",
    "Good",
    "don't",
    " ",
    " ",
    "  ",
    "\n",
    "\x1c",
    "<br />",
    "&amp;",
    "&#39;",
    ":)",
    ":'-(",
    ";D",
    ".",
    "(",
]
OTHER = ["cafÃ©", "👎🏽", "\u2764\ufe0f", "好吃", "e\u0301", "\u200b", "\xa0", "\xb4", "\U0001d49c", "\ud83d", "[SEP]"]
texts = st.lists(st.sampled_from(ASCII + OTHER) | st.characters(), max_size=12).map("".join)


@pytest.fixture(scope="module", params=["WordPiece", "SentencePiece", "byte-level BPE", "BPE across words"])
def tokens(request, reviews, tokenizer):
    if request.param == "WordPiece":
        return Tokens(tokenizer, 512)
    options = {"vocab_size": 400, "special_tokens": ["<s>", "</s>", "<unk>"], "show_progress": False}
    backend = Tokenizer(models.BPE(unk_token="<unk>"))
    trainer = trainers.BpeTrainer(**options)
    if request.param == "SentencePiece":
        backend = Tokenizer(models.Unigram())
        spaces = normalizers.Replace(Regex(" {2,}"), " ")
        backend.normalizer = normalizers.Sequence([normalizers.Nmt(), normalizers.NFKC(), spaces])
        backend.pre_tokenizer = pre_tokenizers.Metaspace()
        trainer = trainers.UnigramTrainer(unk_token="<unk>", **options)
    elif request.param == "byte-level BPE":
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        trainer = trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), **options)
    else:
        backend.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    backend.train_from_iterator(reviews[:200], trainer)
    backend.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 1)])
    return PlainTokens(backend, 512, 2)


@given(st.lists(texts, max_size=8))
def test_the_ids_are_the_tokenizers_own_and_the_spans_lie_in_order_in_the_text(tokens, batch):
    batch = [*batch, "a \u200b b", "a \xb4 b"]
    windows = tokens.windows(batch, 512, reads_emoji=True)
    own_ids = tokens.plain(list(map(clean_with_emoji_names, batch)))
    assert windows.ids.to_pylist() == [[tokens.opening + ids + tokens.closing] for ids in own_ids]
    for text, [spans] in zip(batch, windows.spans.to_pylist(), strict=True):
        assert all(0 <= start <= end <= len(text) for start, end in spans)
        assert spans[1:-1] == sorted(spans[1:-1])


@given(st.lists(st.lists(st.sampled_from(ASCII) | st.characters(max_codepoint=127), max_size=4).map("".join)))
def test_a_text_that_is_not_cleaned_needs_no_cleaning(batch):
    for text, may_need in zip(batch, may_need_cleaning(batch), strict=True):
        assert may_need or text == clean_text(text) == clean_with_emoji_names(text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("The undercooked soup wasn't $6.99", ["The", "undercooked", "soup", "wasn't", "$6.99"]),
        ("  cold\n\nfood  here ", ["cold", "food", "here"]),
        ('<a href="food">food</a> &amp;<br />caf&eacute; wine', ["food", "&amp;", "caf&eacute;", "wine"]),
        ("naÃ¯ve and cold", ["naÃ¯ve", "and", "cold"]),
        ("🍕 pizza 🍕 :) hot 👎🏽👎🏽 ok", ["🍕", "pizza", "🍕", ":)", "hot", "👎🏽👎🏽", "ok"]),
        ("\U0001d49c cafe\u0301 food", ["\U0001d49c", "cafe\u0301", "food"]),
    ],
)
def test_each_token_has_the_span_of_its_word_as_it_was_written(tokens, text, words):
    [[spans]] = tokens.windows([text], 512, reads_emoji=True).spans.to_pylist()
    own_words = [text[start:end] for start, end in dict.fromkeys(map(tuple, spans[1:-1]))]
    if tokens._keeps_words_apart:
        assert own_words == words
    else:
        assert (own_words[0].startswith(words[0]), own_words[-1].endswith(words[-1])) == (True, True)


def test_a_script_without_spaces_is_not_widened(tokenizer):
    [[spans]] = Tokens(tokenizer, 512).windows(["ok 送餐很慢"], 512).spans.to_pylist()
    assert spans[-5:-1] == [[3, 4], [4, 5], [5, 6], [6, 7]]
