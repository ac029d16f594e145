"""What the name of a column says about its contents."""

import re
from enum import Enum
from functools import lru_cache

from pcct_ray.corpus.cells import vocabulary


class Role(Enum):
    TEXT = "what the writer wrote"
    REPLY = "an answer to it"
    DESCRIPTION = "a description of the thing that is reviewed"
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
_RESPONDER = vocabulary("owner developer dev management manager host merchant admin agent support parent quoted")
_RESPONDENT = vocabulary("open free survey customer guest user student participant")
_DESCRIBED = vocabulary("product item listing app hotel business restaurant place property video book movie course")
_DESCRIPTION = vocabulary(
    "description desc about specification spec feature synopsis overview plot blurb info amenities "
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
_ROLES = [(Role.TEXT, _TEXT), (Role.DESCRIPTION, _DESCRIPTION), (Role.PERSON, _PERSON), (Role.DETAIL, _DETAIL)]
_UNSPACED_WORDS = [
    word
    for word in _TEXT | _REPLY | _DESCRIPTION | _PERSON | _DETAIL
    if min(word) >= "\u3040"  # Kana, Han, Hangul.
]
_UNSPACED_WORD = re.compile("|".join(sorted(_UNSPACED_WORDS)))
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")
_WORD = re.compile(r"[^\W\d_]+")
_LONGEST_NAME = 200
_MOST_SPACES = 4


def name_words(name: str) -> list[str]:
    """The words of a name, in lower case, however they are joined. A question or a sentence has none that count."""
    if len(name) > _LONGEST_NAME or "?" in name or len(name.split()) > _MOST_SPACES + 1:
        return []
    spaced = _UNSPACED_WORD.sub(r" \g<0> ", _CAMEL_CASE.sub(" ", name))
    return _WORD.findall(spaced.lower())


@lru_cache(maxsize=4096)
def role_of(name: str) -> Role:
    """The role of the last known word, so that `user_review` is text and `review_author` is a person."""
    words = name_words(name)
    if any(_is_in(word, _REPLY) for word in words):
        return Role.REPLY
    for word in reversed(words):
        role = next((role for role, known in _ROLES if _is_in(word, known)), None)
        if role is Role.TEXT and not _RESPONDER.isdisjoint(words):
            return Role.REPLY
        if role:
            return role
    return Role.UNKNOWN


def is_plain_text_name(name: str) -> bool:
    """Whether a name is just one word for text, such as `Review`, as against `clean_review`."""
    return _is_in(name.strip().lower(), _TEXT)


def names_reviews(name: str) -> bool:
    """Whether a name can only mean opinions. A `comment` or a `message` may be a note beside the real text."""
    return role_of(name) is Role.TEXT and any(_is_in(word, _TEXT - _NOTES) for word in name_words(name))


def names_another_writer(name: str) -> bool:
    """Whether a name says whose words these are, as `owner_response` and `product_description` do.

    A bare `response` may be a survey's text, and a bare `description` may be a ticket's.
    """
    words = name_words(name)
    if role_of(name) is Role.REPLY:
        return len(words) > 1 and _RESPONDENT.isdisjoint(words)
    return role_of(name) is Role.DESCRIPTION and not _DESCRIBED.isdisjoint(words)


def _is_in(word: str, known: frozenset[str]) -> bool:
    return word in known or word.removesuffix("s") in known
