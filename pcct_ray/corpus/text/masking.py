"""Masking the e-mail addresses, phone numbers and card numbers that writers put into their texts."""

import sys
from collections.abc import Callable

import regex

from pcct_ray.corpus.text.cleaning import UNSPACED

Mask = Callable[[str], str]

_LETTER = rf"[[\w]--[{UNSPACED}]]"
_AT = r"(?:\s?[@\uff20]\s?|%40|\s?[(\[{]at[)\]}]\s?)"
_DOT = r"(?:\.|\s?[(\[{]dot[)\]}]\s?|\sdot\s)"
_USER = rf"[{_LETTER}.+'-]"
_DOMAIN = rf"[{_LETTER}-]{{1,63}}+"
_TOP_DOMAIN = rf"[\p{{L}}--[{UNSPACED}]]{{2,24}}"
_EMAIL = regex.compile(
    rf"""(?V1ix)
    (?<!{_USER}) [.+'-]*+ \K (?!\d+\.\d\d\ ) {_USER}++  # But "9.99 @ shop.com" is a price.
    (?: (?!\ @\w) {_AT} (?:{_DOMAIN}{_DOT}){{1,8}} {_TOP_DOMAIN}    # But " @shop.com" is a handle.
      | \ at\ {_DOMAIN} (?:\ dot\ {_TOP_DOMAIN}){{1,2}}
      | @ (?:gmail|googlemail|hotmail|outlook|yahoo|icloud|aol) {_LETTER}*
      | @ (?!\d) [{_LETTER}.-]* (?=…|\.$)                      # It was cut short, or cut into two sentences.
    )"""
)
_MAY_HOLD_EMAIL = regex.compile(r"(?i)[@\uff20]|%40|at[)\]}]| dot ")

_GAP = r"[\s.\-\u2010-\u2015]{0,3}"
_CARD_LAYOUT = regex.compile(
    rf"""(?x) (?<!\d)
    (?: (?:\d{{4}}{_GAP}){{3}} \d{{3,4}} | \d{{4}}{_GAP}\d{{6}}{_GAP}\d{{4,5}} | \d{{6}}{_GAP}\d{{7,13}} )
    (?!\d)"""
)
_FOUR_GROUPS = regex.compile(r"\d{4}(?:\D+\d{4}){3}")
_CARD_CUE = regex.compile(r"(?i)(card|visa|amex|\bcc|karte|carte|tarjeta|cart[aã]o?|карт|カード|卡)\D{0,20}$")
_MAX_BARCODE_DIGITS = 14

_SEVEN_DIGITS = regex.compile(r"\d(?:[^\w,:]{0,4}\d){6}")
# German numbers come in every length, so Germany's rules match anything shaped like a phone number, from any country.
_PHONE_REGION = "DE"
_PHONE_CUE = regex.compile(
    r"(?i)(phone|\btel(?!l)|\btlf|mobil|\bmob\b|\bcell|\bcall|\bring|\bfax|whats.?app|\bwa\.me|\bsms|\btext|contact"
    r"|\breach|\bdial|handy|\bruf|anruf|appel|portable|ll[aá]ma|móvil|celular|тел|звон|电话|電話|手机|전화)\D{0,25}$"
)
_REFERENCE_CUE = regex.compile(
    r"(?i)(\b(order|ref|reference|invoice|booking|reservation|confirmation|ticket|case|tracking|serial|transaction"
    r"|isbn|ean|upc|sku|item|part|model|version|build|id|commande|pedido|bestell\w*)"
    r"(\W{0,3}(number|nummer|no|nr|id|code|is|was))*\W{0,3}(\d{3,5}[ -])*|\p{Sc} ?)$"
)
_IN_A_URL = regex.compile(r"\w\.[a-z]{2,}/[\w/.?=&%#+~:-]*$", regex.ASCII)
_NEVER_A_PHONE = regex.compile(
    r"""(?x)
    (?:(?:19|20)\d\d([-/.])\d\d?\1\d\d? | \d\d?([-/.])\d\d?\2(?:19|20)?\d\d) (?:[\s-].*)?  # A date.
    | (?:(?:19|20)\d\d\W*){2,}                                                             # Years.
    | \d+[.,]\d+ | [1-9]\d{0,2}(?:[.,]\d{3})+ | [1-9]\d{0,2}(?:\ \d{3})*\ 000              # An amount.
    | [\d.]+(?:0|99)\ ?[-/]\ ?[\d.]+(?:00|50|99) | \d\d?\.\d\d\ ?-\ ?\d\d?\.\d\d           # A range.
    | \d(?:\.\d+){2,} | (?:\d\W+){4,}\d+ | 0+                                              # A version, or a count.
    """
)
_SELDOM_A_PHONE = regex.compile(
    r"""(?x)
    (?![2-9]\d\.\d+\.\d\d\.\d\d) (?:[12]?\d?\d(?:\.|$)){4}   # An IP address, unless it has a phone's pairs.
    | (?!\(?0|\d{3}\W+\d{3}(?:\W?\d{4}|[ -]?\d{3})$) .*/.*   # A list, unless the slash follows an area code.
    | .*\ \d+\.\d\d? | .*(?:\W\d\b){3}.* | .{3,9}[x~].*      # Measures.
    | (?:[1-9]\d+00\b\W*)+ | 2[0-3]00\ ?-\ ?2\d[0-5]\d       # Round amounts, or a range of hours.
    """
)
_LOCAL_PHONE = regex.compile(r"[2-9]\d\d\d?[\s.-]\d{4}|[2-9]\d\d?(?:[\s.-]\d{2,4}){2,3}")
_CODE_BEFORE = regex.compile(r"[a-zA-Z]$|[A-Z]-$")
_UNIT_AFTER = regex.compile(r"(?i)[a-z]| (?:[kmgt]b|[mg]hz)\b")
_MAX_CONTEXT_LENGTH = 150
_MAX_PHONE_PASSES = 3
_MIN_PHONE_DIGITS = 7
_MAX_LOCAL_PHONE_DIGITS = 8
_MAX_UNBROKEN_PHONE_DIGITS = 13
_MAX_PHONE_DIGITS = 15


def masker(no_mask: bool) -> Mask:
    """Return the function that masks a text, or with `no_mask`, one that leaves it as it is."""
    return str if no_mask else masked


def masked(text: str) -> str:
    """Return the text with a placeholder for each e-mail address, phone number and card number."""
    if _MAY_HOLD_EMAIL.search(text):
        text = _EMAIL.sub("[email]", text)
    if _SEVEN_DIGITS.search(text):
        text = _CARD_LAYOUT.sub(_mask_card, text)
        for _ in range(_MAX_PHONE_PASSES):  # If only spaces separate several numbers, a pass may find just the last.
            before_pass = text
            text = _mask_phones(text)
            if text == before_pass:
                break
    return text


def masked_cell(column: str, value: str, mask: Mask) -> str:
    """Mask a cell. One of only digits is kept as an id, unless it is very long or its column names a phone or card."""
    if not value.isdigit():
        return mask(value)
    if not _PHONE_CUE.search(column) and not _CARD_CUE.search(column) and len(value) <= _MAX_BARCODE_DIGITS:
        return value
    return mask(f"{column} {value}").removeprefix(f"{column} ")


def _mask_card(match: "regex.Match[str]") -> str:
    """Return the placeholder if the digits are a card's number, or else the digits."""
    from stdnum import luhn

    before = _text_before(match.string, match.start())
    digits = ""
    for character in match[0]:
        if character.isdecimal():
            digits += str(int(character))  # The digits of any script become ASCII.
    is_valid = digits[0] in "23456" and luhn.is_valid(digits)
    is_mistyped = _FOUR_GROUPS.fullmatch(match[0]) and not _REFERENCE_CUE.search(before)
    if _CARD_CUE.search(before) or ((is_valid or is_mistyped) and not _IN_A_URL.search(before)):
        return "[card]"
    return str(match[0])


def _mask_phones(text: str) -> str:
    from phonenumbers import Leniency, PhoneNumberMatcher  # It takes a while to import, and few texts need it.

    parts = []
    copied_up_to = 0
    for match in PhoneNumberMatcher(text, _PHONE_REGION, Leniency.POSSIBLE, max_tries=sys.maxsize):
        number = match.raw_string
        if ")" not in number:
            number = number.removeprefix("(")
        start = match.end - len(number)
        after = text[match.end : match.end + _MAX_CONTEXT_LENGTH]
        if _is_phone(number, _text_before(text, start), after):
            parts += [text[copied_up_to:start], "[phone]"]
            copied_up_to = match.end
    return "".join(parts) + text[copied_up_to:]


def _is_phone(number: str, before: str, after: str) -> bool:
    """Return whether a number is a phone's, by its country code, the words before it, or else its layout."""
    digit_count = sum(map(str.isdecimal, number))
    if number.lstrip("(").startswith("+"):
        return digit_count >= _MIN_PHONE_DIGITS
    if not _MIN_PHONE_DIGITS <= digit_count <= _MAX_PHONE_DIGITS or _NEVER_A_PHONE.fullmatch(number):
        return False
    if _PHONE_CUE.search(before):
        return True
    if _REFERENCE_CUE.search(before) or _IN_A_URL.search(before) or _SELDOM_A_PHONE.fullmatch(number):
        return False
    if digit_count > _MAX_LOCAL_PHONE_DIGITS:
        return digit_count <= _MAX_UNBROKEN_PHONE_DIGITS or number.startswith("00") or not number.isdigit()
    return bool(_LOCAL_PHONE.fullmatch(number)) and not _CODE_BEFORE.search(before) and not _UNIT_AFTER.match(after)


def _text_before(text: str, position: int) -> str:
    return text[max(0, position - _MAX_CONTEXT_LENGTH) : position]
