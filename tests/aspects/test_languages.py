"""Corpora and names that are not English. The sentences are model-written."""

import numpy as np
import pytest

from pcct_ray.aspects.settings import MULTILINGUAL_EMBEDDERS, MULTILINGUAL_ENCODER, Settings
from pcct_ray.aspects.soft_labels import SoftLabels
from pcct_ray.aspects.student.diagnostics import keywords
from pcct_ray.aspects.teachers import choosers
from pcct_ray.aspects.teachers.interface import unit
from pcct_ray.aspects.teachers.pool import find_subject_by_meaning
from pcct_ray.corpus.labels.categories import Category
from pcct_ray.corpus.text.cleaning import clauses, words
from pcct_ray.corpus.text.segments import sentence_spans
from pcct_ray.pipelines.categories.request import announce_language, settings_for_texts
from pcct_ray.runs.progress import Progress

GERMAN = "Wir waren am 3. Mai dort, und das Essen war leider kalt."
CHINESE = "这个手机的电池很耐用\uff0c但是屏幕太暗了。"
ENGLISH = "The soup was cold and the waiter was rude."


def settled(texts, names=(), **given):
    return settings_for_texts(Settings.build(given), iter(texts), list(map(Category, names)))


@pytest.mark.parametrize(
    ("texts", "names", "language"),
    [
        ([ENGLISH] * 95 + [GERMAN] * 5, [], "en"),
        (["Great food", "ok", "Fast delivery, nice box", "Bad app crashes on login"] * 9, [], "en"),
        ([GERMAN] * 10, [], "de"),
        ([CHINESE] * 10, [], "zh"),
        ([ENGLISH] * 900 + [GERMAN] * 300, [], "multi"),
        ([ENGLISH] * 10, ["电池"], "multi"),
    ],
)
def test_the_language_chooses_the_models(texts, names, language):
    settings = settled(texts, names)
    assert settings.language == language
    assert (
        (settings.encoder == MULTILINGUAL_ENCODER) == (settings.embedders != Settings.embedders) == (language != "en")
    )
    assert settings.unused_warning() is None


def test_what_the_user_chose_stays():
    assert settled([GERMAN] * 9, language="en").encoder == Settings.encoder
    assert settled([ENGLISH] * 9, language="fr").encoder == MULTILINGUAL_ENCODER
    assert settled([GERMAN] * 9, encoder="mine").encoder == "mine"
    own = settled([GERMAN] * 9, nli_model="mine")
    assert (own.nli_model, own.encoder, own.embedders) == ("mine", MULTILINGUAL_ENCODER, MULTILINGUAL_EMBEDDERS)


def test_an_english_only_encoder_gets_a_warning():
    progress = Progress()
    announce_language(settled([GERMAN] * 9, preset="paper"), progress, trains_student=True)
    assert "reads only English" in progress.warnings[0]


def test_the_default_teacher_is_asked_only_what_it_can_read():
    texts, settings = np.array([ENGLISH, GERMAN, CHINESE]), settled([], language="multi")
    assert choosers.teacher_can_read(texts, [Category("Essen")], settings).tolist() == [True, True, False]
    assert not choosers.teacher_can_read(texts, [Category("电池")], settings).any()
    assert "teach alone" in choosers.unreadable_warning([CHINESE], [Category("food")], settings)
    assert choosers.unreadable_warning(texts, [Category("food")], settings) is None
    assert [choosers.teacher_can_spell(subject, settings) for subject in ("Gerät", "手机")] == [True, False]
    assert choosers.teacher_can_read(texts, [], settled([], language="multi", teacher="other")).all()


def test_each_language_has_its_rules_for_sentences_and_clauses():
    assert [len(sentence_spans(GERMAN, language)) for language in ("en", "de", "multi")] == [2, 1, 1]
    assert clauses(CHINESE) == [CHINESE[:11], CHINESE[11:]]


@pytest.mark.parametrize(
    ("name", "inside", "outside"),
    [
        ("电池", "这个电池很好", "电话很好"),
        ("wifi", "这个WiFi很好", "wifis"),
        ("バッテリー", "このバッテリーは良い", "バッグ"),
        ("सेव", "यह सेव ताज़ा है", "सेवा धीमी थी"),
        ("배터리", "배터리가 좋다", "배가 좋다"),
        ("c++", "I like C++ a lot", "abc++"),
    ],
)
def test_a_name_matches_as_a_word_in_any_script(name, inside, outside):
    assert Category(name).pattern.search(inside)
    assert not Category(name).pattern.search(outside)


def test_keywords_are_whole_words_in_any_script():
    texts = ["电池很差", "这个电池不行", "バッテリーが弱い", "このバッテリーは", "सेवा धीमी", "अच्छी सेवा"]
    found = keywords(SoftLabels.certain(texts, [{row // 2: 0} for row in range(6)], 3))
    assert found == [["电池"], ["バッテリー"], ["सेवा"]]


def test_the_subject_is_found_without_grammar_and_is_no_category_or_opinion():
    axes = {"handy": 0, "akku": 1, "battery": 1, "toll": 2, "love": 2, "kabel": 3}

    def embed(texts):
        counts = [np.bincount([axes[word] for word in words(text) if word in axes], minlength=4) for text in texts]
        return unit(np.array(counts, float))

    texts = ["Akku toll"] * 9 + ["Handy Akku toll"] * 6 + ["Kabel"] * 2
    assert find_subject_by_meaning(texts, [Category("battery")], embed) == "handy"
    assert find_subject_by_meaning(texts[:9], [Category("battery")], embed) == ""
