"""What is masked, and what only looks as if it should be."""

import pytest

from pcct_ray.corpus.text.masking import masked
from pcct_ray.corpus.text.segments import sentence_spans

EMAILS = [
    "a.b+tag@example.com",
    "First.Last@Mail.Example.CO.UK",
    "o'name@example.org",
    "zoë.müller@bücher.example",
    "FIRST.LAST2@EXAMPLE.COM",
    "first.2024@example.com",
    "имя@example.com",
    "name @ example.com",
    "name (at) example (dot) com",
    "name[at]example.com",
    "name at example dot com",
    "name%40example.com",
    "name@gmail",
]
PHONES = [
    "555-123-4567",
    "(212) 555-0147",
    "212.555.0147",
    "212 555 0147",
    "2125550147",
    "1-800-555-0199",
    "+1 (415) 555-2671",
    "555-0147",
    "+44 20 7946 0958",
    "+44 (0)20 7946 0958",
    "0044 20 7946 0958",
    "0049 151 23456789",
    "07700 900123",
    "030/1234567",
    "030 / 123 45 67",
    "06 39 98 12 34",
    "06.39.98.12.34",
    "612 345 678",
    "+91 98765 43210",
    "98765-43210",
    "9876543210",
    "(11) 91234-5678",
    "8 (912) 345-67-89",
    "090-1234-5678",
    "138 0013 8000",
    "9123 4567",
    "22 12 34 56",
    "333/1234567",
    "212/555-0147",
    "0470.12.34.56",
    "612.34.56.78",
    "0491 570 156",
    "212\u00a0555\u00a00147",
    "212\u2013555\u20130147",
    "212 - 555 - 0147",
    "\uff10\uff19\uff10-\uff11\uff12\uff13\uff14-\uff15\uff16\uff17\uff18",
    "٠٥٠١٢٣٤٥٦٧",
]
CARDS = [
    "4111 1111 1111 1111",
    "4111-1111-1111-1111",
    "4111.1111.1111.1111",
    "5555555555554444",
    "3782 822463 10005",
    "2223 0031 2200 3222",
    "6011 1111 1111 1117",
]
DETAILS = [
    *((detail, "[email]") for detail in EMAILS),
    *((detail, "[phone]") for detail in PHONES),
    *((detail, "[card]") for detail in CARDS),
]


@pytest.mark.parametrize(("detail", "placeholder"), DETAILS)
def test_a_detail_is_masked_wherever_it_stands(detail, placeholder):
    for sentence in ("{}", "It was cold, so use {}. Thanks.", "Mine is: {}, and 2 more", "请用{}联系"):
        text = sentence.format(detail)
        assert masked(text) == sentence.format(placeholder)
        assert any(detail in text[start:end] for start, end in sentence_spans(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Card 4111 1111 1111 1111 12/27", "Card [card] 12/27"),
        ("My card is 1234 5678 9012 3456.", "My card is [card]."),
        ("4111111111111111 5555555555554444", "[card] [card]"),
        ("Call 91234567", "Call [phone]"),
        ("Tel:2125550147!", "Tel:[phone]!"),
        ("212-555-0147/212-555-0148", "[phone]/[phone]"),
        ("212-555-0147 212-555-0148", "[phone] [phone]"),
        ("9876543210 9876543211", "[phone] [phone]"),
        ("9876543210,9876543211", "[phone],[phone]"),
        ("Ring 212-555-0147 (24 hours)", "Ring [phone] (24 hours)"),
        ("On 2024-03-05 212-555-0147 rang", "On 2024-03-05 [phone] rang"),
        ("To order, call 212-555-0147", "To order, call [phone]"),
        ("Call to order: 212-555-0147", "Call to order: [phone]"),
        ("<a@example.com>;b@example.com", "<[email]>;[email]"),
        ("Use 9876543210 9876543211 9876543212 (9876543213)", "Use [phone] [phone] [phone] ([phone])"),
        ("It charged 4111 1111 1111 1112 twice", "It charged [card] twice"),
        ("Chat at https://wa.me/919876543210", "Chat at https://wa.me/[phone]"),
        ("See example.com/menu,9876543210", "See example.com/menu,[phone]"),
        ("Tel. 91.123.45.67", "Tel. [phone]"),
        ("Пишите имя@пример.", "Пишите [email]."),
        ("Write to first.last@exam…", "Write to [email]…"),
    ],
)
def test_details_beside_other_numbers(text, expected):
    assert masked(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "We came on 2024-03-05 12:30, 05.03.2024, 3/5/2024 and 05-03-2024 17:17.",
        "From 01.02.2024 - 05.02.2024, open 10.30-11.30 and 0900-1700.",
        "It cost $1,234,567.89, 1.234.567 euros, 12 500 000 dong or 1500-2000 a night.",
        "In 2019-2020, and in 2021 2022 2023.",
        "Version 4.556.10005 crashes, and pi is 3.14159265.",
        "Order #1234567890, order number 112-1234567-1234567 and tracking 9400111899223100012345.",
        "Booking 12345678 and ISBN 978-3-16-148410-0.",
        "Order 1234 5678 9012 3456 had 20000000 views between 0630-0730, and 1330-1520.",
        "Food 5/5, service 4/5, and 1 2 3 4 5 6 7 8 9 10.",
        "See https://example.com/video/145582582 and example.org/a-b/status/4111111111111111?qid=1125546516.",
        "The router is at 192.168.1.245 or 10.100.20.15, with 10/100/1000 Ethernet and a score of 4468/15162.",
        "The X360 2018 has 630 1536 MB, a 6600 256MB card, 1600 9-9-9-24 memory and the flaw CVE-2015-0204.",
        "It is full from 2100-2359. They lend 6500 7500 7500. I give 0000000000 stars to my 1970 428 Ford.",
        "The cable was 49.99 @ example.com, and it gives 20V@2.25amps.",
        "Thanks @shop and @shop.com, dinner @ 7.30pm, lunch@noon. We ate at home.",
    ],
)
def test_other_numbers_stay(text):
    assert masked(text) == text
