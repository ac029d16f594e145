"""Where a text names an entity, and what the user is told of it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pcct_ray.cli.main import main
from pcct_ray.preference.entities.mentions import Gazetteer

KNOWN = Gazetteer({"University of Pennsylvania": ["Penn", "UP"], "Penn State": ["PSU"], "Portland": ["UP"]})
NAMES = "Case, Wake, WP, Go, C, Rust, Apple, Node, Royce, Mercedes, Booking.com, Target, tea, Duke, IU, 华为, टाटा"
LISTED = Gazetteer(dict.fromkeys(NAMES.split(", "), ()))


@pytest.mark.parametrize(
    ("text", "entities", "found"),
    [
        ("c++ beats C and C#, and JavaScript beats java.", ["C", "Java"], ["C", "java"]),
        ("C++17 or C#? Ford+Holden", ["C++", "c#", "Ford"], ["C++", "C#", "Ford"]),
        ("texas  a&m, not Texas. AT&T", ["Texas A&M", "Texas", "T"], ["texas  a&m", "Texas"]),
        ("Penn State is not Penn's equal", ["university of pennsylvania", "Duke"], ["Penn"]),
        ("ASP.NET on .NET at McDonald\u2019s", [".NET", "McDonald's"], [".NET", "McDonald\u2019s"]),
        ("UP is fine", ["University of Pennsylvania", "Portland"], []),
        ("At Cafe\u0301 Rouge", ["Caf\u00e9 Rouge", "Ivy"], ["Cafe\u0301 Rouge"]),
        ("UP is fine", ["Duke", "Portland"], ["UP"]),
    ],
)
def test_mentions_are_whole_names_in_any_case(text, entities, found):
    assert [text[start:end] for start, end, _ in KNOWN.find(text, entities)] == found


@pytest.mark.parametrize(
    "marked",
    [
        "In this case, and in the wake of the news, pick [Case] or [Wake].",
        "Case in point: we missed the target. [Target] was closed.",
        "I would go with [Rust], it is much better than [Go].",
        "Go with [Rust] and go home. [Go] compiles faster.",
        "I'D GO WITH [RUST]",
        "[rust] is nicer than [go]",
        "[rust] or [go]?",
        "switched from [go] to [rust] last year",
        "just go to [duke]",
        "We sold the Ford because of the rust, and ate an apple.",
        "my [apple] died again",
        "The [tea] was cold.",
        "See https://example.org/wp-content/duke.html, /wp-admin/x, www.apple.com or bob@duke.edu for [WP].",
        "[Booking.com] is fine, but booking.com/deals is a link.",
        "Objective-C, objective-c, Node.js and Rolls-Royce are not [C], [Node] or [Royce].",
        "A [Mercedes]-Benz, a non-[Apple] phone, [Go]-based tools, [IU]-Kelley and the [Duke]-[Wake] game.",
        "我觉得[华为]更好",
        "[टाटा] अच्छा है, टाटाजी नहीं",
    ],
)
def test_an_ordinary_word_a_link_and_a_longer_name_are_no_mentions(marked):
    text = marked.replace("[", "").replace("]", "")
    for start, end, _ in reversed(LISTED.find_known(text, among=NAMES.split(", "))):
        text = f"{text[:start]}[{text[start:end]}]{text[end:]}"
    assert text == marked


@given(st.text(max_size=40), st.sampled_from([" ", "  ", "-", " _\n"]), st.text(max_size=40))
def test_a_mention_keeps_its_place_whatever_surrounds_it(before, gap, after):
    text = f"{before} so PENN{gap}state too {after}"
    start = len(before) + 4
    assert (start, start + 9 + len(gap), "Penn State") in KNOWN.find_known(text, among={"Penn State"})


def test_inspect_shows_what_each_name_matched_and_warns_of_doubtful_ones(tmp_path, capsys):
    posts = ["In this case I like Duke."] * 3 + ["Case beats duke.", "USC is far."] + ["Maybe USC?"] * 2
    (tmp_path / "posts.txt").write_text("\n".join(posts))
    (tmp_path / "names.txt").write_text("Case Western: Case\nDuke\nYale\nSouthern Cal: USC\nSouth Carolina: USC")
    assert main(["inspect", str(tmp_path / "posts.txt"), "--entities", str(tmp_path / "names.txt")]) == 0
    shown, warned = capsys.readouterr()
    assert shown.index("Duke: 4\n    matched      Duke (3), duke (1)") < shown.index("Case Western: 1")
    assert "passed over  case (3)" in shown and 'never named: "Yale"' in shown
    assert 'ordinary words here: "case".' in warned and 'share the synonyms "usc"' in warned
