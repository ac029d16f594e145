"""What the name of a column says about its contents."""

import re
from collections.abc import Collection
from enum import Enum
from functools import lru_cache

from pcct_ray.corpus.text.cleaning import vocabulary


class Role(Enum):
    TEXT = "what the writer wrote"
    THIRD_PARTY = "what someone else wrote, such as the owner's reply or the product's description"
    RESPONSE = "a survey's text, or else a reply"
    DESCRIPTION = "a ticket's text, or else a description of what is reviewed"
    PERSON = "a name or an address"
    DETAIL = "a title, a date or another fact about the text"
    UNKNOWN = "anything"


_TEXT = vocabulary(
    "text review comment body content message sentence feedback post tweet selftext verbatim opinion testimonial "
    "complaint narrative bewertung rezension kommentar avis commentaire texte comentario comentário reseña opinión "
    "texto avaliação recensione commento testo recensie tekst opinia komentarz treść yorum отзыв комментарий текст "
    "评论 評論 评价 評價 内容 內容 正文 文本 レビュー コメント 本文 口コミ 리뷰 내용 댓글"
)
_NOTES = vocabulary("comment message")
_REPLY = vocabulary(
    "reply replies replied response answer antwort réponse respuesta resposta risposta odpowiedź cevap ответ "
    "回复 回覆 返信 답변"
)
_RESPONDER = vocabulary(
    "owner developer dev management manager host merchant seller vendor admin agent support staff company business "
    "parent quoted"
)
_PRODUCT = vocabulary(
    "product item listing app hotel business restaurant place property video channel book movie course"
)
_DESCRIPTION = vocabulary(
    "description desc detail about specification spec feature synopsis overview plot blurb info amenities "
    "beschreibung descripción descrição descrizione 描述 简介"
)
_PERSON = vocabulary(
    "name username nickname nick author user reviewer customer address location bio email "
    "autor auteur nom nombre nome 用户 用戶 昵称 作者 名 닉네임"
)
_DETAIL = vocabulary(
    "title headline subject summary id url link date time type language lang count length rating score star tag "
    "status category sentiment source titel titre título 标题 时间 日期 タイトル 제목"
)
_WORDS_BY_ROLE = {Role.TEXT: _TEXT, Role.DESCRIPTION: _DESCRIPTION, Role.PERSON: _PERSON, Role.DETAIL: _DETAIL}
_KNOWN = _TEXT | _REPLY | _RESPONDER | _PRODUCT | _DESCRIPTION | _PERSON | _DETAIL
_FIRST_KANA = "\u3040"  # Han and Hangul come after it.
_UNSPACED_WORDS = [word for word in sorted(_KNOWN) if min(word) >= _FIRST_KANA]
_UNSPACED_WORD = re.compile("|".join(_UNSPACED_WORDS))
_LONG_WORD = "|".join(word for word in sorted(_KNOWN) if len(word) > 3)
_COMPOUND = re.compile(rf"({_LONG_WORD})((?:{_LONG_WORD})s?)")  # Two words that ran together, as in `replytext`.
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")
_WORD = re.compile(r"[^\W\d_]+")
_MAX_NAME_LENGTH = 200
_MAX_NAME_WORDS = 5


@lru_cache(maxsize=4096)
def role_of(name: str) -> Role:
    """Return the role of the last known word, so that `user_review` is text and `review_author` is a person."""
    words = name_words(name)
    if has_word(words, _REPLY):
        is_reply = has_word(words, _RESPONDER | _PRODUCT | {"reply", "replies"})
        return Role.THIRD_PARTY if is_reply else Role.RESPONSE
    is_note = has_word(words, _NOTES | {"text", "note", "remark"}) and not has_word(words, {"review", "feedback"})
    if (is_note and has_word(words, _RESPONDER)) or words[-2:] in (["question", "text"], ["prompt", "text"]):
        return Role.THIRD_PARTY
    if has_word(words[-1:], {"description", "detail"}) and has_word(words[-2:-1], _TEXT):
        return Role.TEXT
    for word in reversed(words):
        for role, role_words in _WORDS_BY_ROLE.items():
            if has_word([word], role_words):
                describes_product = role in (Role.DESCRIPTION, Role.DETAIL) and has_word(words, _PRODUCT)
                return Role.THIRD_PARTY if describes_product else role
    return Role.UNKNOWN


def is_plain_text_name(name: str) -> bool:
    """Return whether a name is just one word for text, such as `Review`, as against `clean_review`."""
    return has_word([name.strip().lower()], _TEXT)


def is_known_name(name: str) -> bool:
    """Return whether a cell names a column in known words alone, as `Review Text` does and "no comment" does not."""
    return role_of(name) is not Role.UNKNOWN and all(has_word([word], _KNOWN) for word in name_words(name))


def is_text_name(name: str) -> bool:
    """Return whether a cell names the text in known words alone."""
    return role_of(name) is Role.TEXT and is_known_name(name)


def names_reviews(name: str) -> bool:
    """Return whether a name can only mean opinions. A `comment` or `message` may be a note beside the real text."""
    return role_of(name) is Role.TEXT and has_word(name_words(name), _TEXT - _NOTES)


def names_product(name: str) -> bool:
    return has_word(name_words(name), _PRODUCT)


def name_words(name: str) -> list[str]:
    """Return a name's words in lower case, however they are joined. A question or a sentence has none."""
    if len(name) > _MAX_NAME_LENGTH or "?" in name or len(name.split()) > _MAX_NAME_WORDS:
        return []
    spaced = _CAMEL_CASE.sub(" ", name)
    spaced = _UNSPACED_WORD.sub(r" \g<0> ", spaced)
    words: list[str] = []
    for word in _WORD.findall(spaced.lower()):
        if compound := _COMPOUND.fullmatch(word):
            words.extend(compound.groups())
        else:
            words.append(word)
    return words


def has_word(words: list[str], known: Collection[str]) -> bool:
    """Return whether one of the words is known, in the singular or the plural."""
    return any(word in known or word.removesuffix("s") in known for word in words)
