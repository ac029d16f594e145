"""Masking the e-mail addresses, phone numbers and card numbers that writers put into their texts."""

import sys
from collections.abc import Callable, Iterator, Sequence

import regex

from pcct_ray.corpus.text import UNSPACED

EMAIL, PHONE, CARD = "[email]", "[phone]", "[card]"

Mask = Callable[[str], str]
Span = tuple[int, int]

_LETTER = rf"[[\w]--[{UNSPACED}]]"
_AT = r"(?:\s?[@\uff20]\s?|%40|\s?[(\[{]at[)\]}]\s?)"
_DOT = r"(?:\.|\s?[(\[{]dot[)\]}]\s?|\sdot\s)"
_IN_A_NAME = rf"[{_LETTER}.+'-]"
_LABEL = rf"[{_LETTER}-]{{1,63}}+"
_ENDING = rf"[\p{{L}}--[{UNSPACED}]]{{2,24}}"
_EMAIL = regex.compile(
    rf"""(?V1ix)
    (?<!{_IN_A_NAME}) [.+'-]*+ \K {_IN_A_NAME}++
    (?: (?!\ @\w) {_AT} (?:{_LABEL}{_DOT}){{1,8}} {_ENDING}    # But " @shop.com" is a handle.
      | \ at\ {_LABEL} (?:\ dot\ {_ENDING}){{1,2}}
      | @ (?:gmail|googlemail|hotmail|outlook|yahoo|icloud|aol) {_LETTER}*
      | @ [{_LETTER}.-]* (?=…|\.$)                             # It was cut short, or cut into two sentences.
    )"""
)
_MAY_HOLD_EMAIL = regex.compile(r"(?i)[@\uff20]|%40|at[)\]}]| dot ")

_GAP = r"[\s.\-\u2010-\u2015]"
_DIGIT_GROUPS = regex.compile(rf"\d++(?:{_GAP}{{1,3}}\d++)*+")
_DIGITS = regex.compile(r"\d+")
_CARD_LENGTHS, _LONGER_THAN_A_BARCODE = range(13, 20), 15
_CARD_CUE = regex.compile(r"(?i)(card|visa|amex|\bcc|karte|carte|tarjeta|cart[aã]o?|карт|カード|卡)\D{0,20}$")

_SEVEN_DIGITS = regex.compile(r"\d(?:[^\w,:]{0,4}\d){6}")
# Germany's numbers have every length, so its rules find all that is shaped like a phone number, from any country.
_ANY_LENGTH = "DE"
_PHONE_LENGTHS, _FULL_LENGTHS = range(7, 16), range(9, 14)
_PHONE_CUE = regex.compile(
    r"(?i)(phone|\btel|\btlf|mobil|\bmob\b|\bcell|\bcall|\bring|\bfax|whats.?app|\bsms|\btext|contact|\breach|\bdial"
    r"|handy|\bruf|anruf|appel|portable|ll[aá]ma|móvil|celular|тел|звон|电话|電話|手机|전화)\D{0,25}$"
)
_OTHER_CUE = regex.compile(
    r"(?i)(\b(order|ref|reference|invoice|booking|reservation|confirmation|ticket|case|tracking|serial|transaction"
    r"|isbn|ean|upc|sku|item|model|version|build|id|commande|pedido|bestell\w*)"
    r"(\W{0,3}(number|nummer|no|nr|id|code|is|was))*\W{0,3}(\d{3,5}[ -])*|\p{Sc} ?)$"
)
_NO_PHONE = regex.compile(
    r"""(?x)
    (?:(?:19|20)\d\d([-/.])\d\d?\1\d\d? | \d\d?([-/.])\d\d?\2(?:19|20)?\d\d) (?:[\s-].*)?  # A date.
    | (?:(?:19|20)\d\d\W*){2,}                                                             # Years.
    | \d+[.,]\d+ | [1-9]\d{0,2}(?:[.,]\d{3})+ | [1-9]\d{0,2}(?:\ \d{3})*\ 000              # An amount.
    | [\d.]+(?:0|99)\ ?[-/]\ ?[\d.]+(?:00|50|99) | \d\d?\.\d\d\ ?-\ ?\d\d?\.\d\d           # A range.
    | \d(?:\.\d+){2,} | (?:\d\W+){4,}\d+                                                   # A version, or a count.
    """
)
_SHORT_PHONE = regex.compile(r"[2-9]\d{1,3}(?:[\s.-]\d{2,4}){1,3}")
_CONTEXT, _MOST_IN_A_ROW = 40, 3


def masked(text: str) -> str:
    """Return the text with a placeholder for each e-mail address, phone number and card number."""
    if _MAY_HOLD_EMAIL.search(text):
        text = _EMAIL.sub(EMAIL, text)
    if _SEVEN_DIGITS.search(text):
        text = _replaced(text, _cards(text), CARD)
        for _ in range(_MOST_IN_A_ROW):  # Of numbers with only spaces between them, a pass may find just the last.
            text = _replaced(text, _phones(text), PHONE)
    return text


def masker(no_mask: bool) -> Mask:
    """Return the function that masks a text, or with `no_mask`, one that leaves it as it is."""
    return str if no_mask else masked


def masked_cell(column: str, value: str, mask: Mask) -> str:
    """Mask a cell. Digits alone are the number of a shop or a product, unless the column's name says otherwise."""
    if not value.isdigit():
        return mask(value)
    if not _PHONE_CUE.search(column) and not _CARD_CUE.search(column) and len(value) < _LONGER_THAN_A_BARCODE:
        return value
    return mask(f"{column} {value}").removeprefix(f"{column} ")


def _replaced(text: str, spans: Iterator[Span], placeholder: str) -> str:
    pieces, reached = [], 0
    for start, end in spans:
        pieces += [text[reached:start], placeholder]
        reached = end
    return "".join([*pieces, text[reached:]])


def _cards(text: str) -> Iterator[Span]:
    """A card's number may run on into its expiry date, or into another number."""
    for run in _DIGIT_GROUPS.finditer(text):
        groups = list(_DIGITS.finditer(text, *run.span()))
        first = 0
        while first < len(groups):
            start = groups[first].start()
            count = _groups_of_card([group[0] for group in groups[first : first + 5]], _before(text, start))
            if count:
                yield start, groups[first + count - 1].end()
            first += count or 1


def _groups_of_card(groups: Sequence[str], before: str) -> int:
    """Return how many of these groups of digits make a card's number, or 0.

    A mistyped number fails Luhn's check, and is known by its four groups or by a word such as "card".
    """
    from stdnum import luhn

    for count, group in enumerate(groups, 1):
        if len(group) < 3 or len(groups[0]) < 4:
            break
        digits = "".join(str(int(digit)) for digit in "".join(groups[:count])[:20])
        if len(digits) not in _CARD_LENGTHS:
            continue
        if _CARD_CUE.search(before) or (digits[0] in "23456" and luhn.is_valid(digits)):
            return count
        if (count, len(digits)) == (4, 16) and not _OTHER_CUE.search(before):
            return count
    return 0


def _phones(text: str) -> Iterator[Span]:
    from phonenumbers import Leniency, PhoneNumberMatcher  # It takes a while to import, and few texts need it.

    for match in PhoneNumberMatcher(text, _ANY_LENGTH, Leniency.POSSIBLE, max_tries=sys.maxsize):
        if _is_phone(match.raw_string, _before(text, match.start)):
            is_in_brackets = match.raw_string.startswith("(") and ")" not in match.raw_string
            yield match.start + is_in_brackets, match.end


def _is_phone(number: str, before: str) -> bool:
    length = len("".join(_DIGITS.findall(number)))
    if number.lstrip("(").startswith("+"):
        return length >= _PHONE_LENGTHS.start
    if length not in _PHONE_LENGTHS or _NO_PHONE.fullmatch(number):
        return False
    if _PHONE_CUE.search(before):
        return True
    if _OTHER_CUE.search(before):
        return False
    if length < _FULL_LENGTHS.start:
        return bool(_SHORT_PHONE.fullmatch(number))
    return length in _FULL_LENGTHS or not number.isdigit()


def _before(text: str, position: int) -> str:
    return text[max(0, position - _CONTEXT) : position]
