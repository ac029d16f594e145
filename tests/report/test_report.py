"""The pages, in real Chromium with the network off. What works alike at any width is tested at a phone's."""

import csv
import math
from datetime import date
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from finished import (
    HOSTILE,
    NAMES,
    label_row,
    labelled,
    preferred,
    with_evidence,
    with_parents,
    with_severity,
    with_themes,
)
from playwright.sync_api import expect, sync_playwright
from simulated import FOOD, PARKING, STAFF, daily_rows, review_rows, reviewed, store_checks, summary_rows

import pcct_ray
from pcct_ray.analysis.findings.segment_stats import all_segment_stats
from pcct_ray.cli.main import main
from pcct_ray.corpus.cells import escape_formulas
from pcct_ray.corpus.text.masking import masked
from pcct_ray.preference.ranking import count_preferences, rank
from pcct_ray.report import export
from pcct_ray.report.views import unique_names
from pcct_ray.runs.finished import open_finished_run

ALL = ["--group-by", "shop", "--date-column", "day", "--rating-column", "stars", "--period", "month"]
BREAKOUT = f"</script><!--<script>\u2028{HOSTILE}"
PHONE = 360
ODD_SHOP = "R&D #1 + 100% café=?"
FORMULAS = ["=1+1", "a;=1+1", 'a; "@SUM(1)', "-5", "+cmd", "'=x", "\uff1d1"]
on_both_screens = pytest.mark.parametrize("width", [1280, PHONE])


@pytest.fixture(scope="module")
def browser(chromium):
    quiet = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=quiet) as browser:
        yield browser


@pytest.fixture
def show(browser):
    """Opens a folder's report, and checks that it fits, fetches nothing, logs nothing and runs no text of a user's."""
    opened, problems = [], []

    def open_page(folder, width=1280, *, policy=True, view=""):
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, bypass_csp=not policy)
        address = (folder / "report.html").as_uri()
        page.on("request", lambda request: request.url == address or problems.append(request.url))
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error.message))
        page.set_default_timeout(15_000)
        page.goto(address + view)
        opened.append((page, width))
        assert HOSTILE in page.inner_text("#warnings")
        return page

    yield open_page
    for page, width in opened:
        assert page.title() != "run"
        assert page.locator("main script, img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.close()
    assert problems == []


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    """A report with a group, dates, ratings, parents, and themes that were found in a sample."""
    folder = tmp_path_factory.mktemp("reported")
    rows = review_rows(1500)
    for row in rows:
        row["sentiment"] = "negative" if row["row"] % 3 == 0 else "neutral"  # A tone, whatever the categories are.
    with_parents(reviewed(folder, rows), {STAFF: "visit", PARKING: "visit"})
    themes = {("", "negative", "a visit"): [row for row in rows if not row["categories"]][:9]}
    for category, sentiment, name in [
        (FOOD, "negative", "cold"),
        (FOOD, "positive", "hot"),
        (STAFF, "negative", "rude"),
    ]:
        members = [row for row in rows if (row["categories"], row["sentiments"]) == ([category], [sentiment])]
        themes[category, sentiment, name] = members[:24]
    with_themes(folder, themes, weight=5.0)
    assert main(["report", str(folder), *ALL]) == 0
    return folder


@pytest.fixture(scope="module")
def records(reported):
    frame = pcct_ray.results(reported).records().dropna(subset="text")
    frame["day"] = pd.to_datetime(frame["input_day"], format="%d-%b-%y")
    frame["stars"] = frame["input_stars"].astype(float)
    return frame


@pytest.fixture(scope="module")
def changed(tmp_path_factory):
    """A report in which complaints rise in March, and those about staff in North by far more.

    Complaints about parking come with the best ratings. One review in ten has none, and one shop opens in February.
    """

    def chances(day, shop):
        if day < date(2024, 3, 13):
            return [0.15, 0.05, 0.1]
        return [0.3, 0.6 if shop == "North" else 0.1, 0.2]

    folder = tmp_path_factory.mktemp("changed")
    rows = daily_rows(chances, costs=(2.5, 2, -3))
    rows = [row for row in rows if row["input_shop"] != "007" or row["input_day"] >= "2024-02"]
    for row in rows[::10]:
        row["input_stars"] = ""
    parking = [row for row in rows if row["categories"] == [PARKING]]
    food = [row for row in rows if row["categories"] == [FOOD]]
    themes = {(PARKING, "negative", "no complaints"): parking[:40], (FOOD, "negative", "cold"): food[:40]}
    with_themes(reviewed(folder, rows), themes)
    with_severity(folder, [(food[0], "theft", 0.1)])
    assert main(["report", str(folder), *ALL]) == 0
    return folder


@pytest.fixture(scope="module")
def worded(tmp_path_factory):
    """A report of a few chosen texts."""
    folder = tmp_path_factory.mktemp("worded")
    texts = [
        "The ETA was wrong.",
        "No details, and no metal.",
        "A wrong eta at the Café.",
        "送餐很慢",
        "Refunds are slow.",
    ]
    rows = [label_row(row, text, {FOOD: "negative"}) for row, text in enumerate(texts + FORMULAS, 2)]
    rows += [
        label_row(20, "The soup was fine.", {FOOD: "neutral"}, 0, ODD_SHOP),
        label_row(20, "The waiter was rude.", {STAFF: "negative"}, 1, ODD_SHOP),
        label_row(20, "The lot was empty.", {PARKING: "positive"}, 2, ODD_SHOP),
    ]
    assert main(["report", labelled(folder, rows), "--group-by", "shop"]) == 0
    return folder


@pytest.fixture(scope="module")
def grouped(tmp_path_factory):
    """A report with two columns of groups. Three branches are tiny, and one has all the parking complaints."""
    folder = tmp_path_factory.mktemp("grouped")
    rows = []
    for row in review_rows(1200):
        branch = f"tiny {row['row'] % 3}" if row["row"] < 11 else f"branch {row['row'] % 30}"
        if PARKING in row["categories"] and branch != "branch 7":
            continue
        rows.append(row | {"input_branch": branch})
    for row in range(2000, 2006):
        rows.append(rows[0] | label_row(row, f"No space, {row}.", {PARKING: "negative"}) | {"input_branch": "branch 7"})
    labelled(folder, rows, keep=["shop", "branch", "day", "stars"])
    assert main(["report", str(folder), "--group-by", "shop", "--group-by", "branch"]) == 0
    return folder


@pytest.fixture(scope="module")
def sampled(tmp_path_factory):
    """A report of too many reviews to hold. Only one in a thousand is about parking, and twenty are grave."""
    folder = tmp_path_factory.mktemp("sampled")
    rows = []
    for row in range(2, 30_002):
        felt = {FOOD: "negative" if row % 4 == 0 else "positive"} if row % 1000 else {PARKING: "negative"}
        score = 0.5 + row / 70_000
        rows.append(
            label_row(row, f"This is what I thought of visit {row}.", felt, shop=f"shop {row % 3}", score=score)
        )
    ratings = [(row, "injury or illness", 0.5 + row["row"] / 70_000) for row in rows[14_002::800]]
    assert main(["report", with_severity(labelled(folder, rows), ratings), "--group-by", "shop"]) == 0
    return folder


@pytest.fixture(scope="module")
def ranked(tmp_path_factory):
    """A ranking of two groups that nothing connects, and an entity that nobody compared."""
    folder = tmp_path_factory.mktemp("ranked")
    outcomes = [("Go", "C++", "a")] * 14 + [("C++", "Go", "a"), ("Go", "C++", "none")] + [("Go", "D", "a")] * 4
    outcomes += [("C++", "D", "a")] * 9 + [("C++", "D", "b"), ("<i>Ada</i>", "Zig", "b")]
    assert main(["report", preferred(folder, outcomes, ["C++", "Go", "D", "<i>Ada</i>", "Zig", "Lua"])]) == 0
    return folder


def status(page):
    return page.inner_text("#status")


def chosen(page):
    return page.locator("#chosen button").all_inner_texts()


def listed_rows(page):
    return [int(text.split()[-1]) for text in page.locator("#found .about a").all_inner_texts()]


def choose(page, control, option):
    page.locator("#filters").get_by_label(control, exact=True).select_option(label=option)


def downloaded(page, frame=None):
    with page.expect_download() as download:
        (frame or page).get_by_text("Download as CSV").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def every_drill_down(page, within="main"):
    """Click each number in turn. Return how many reviews it stands for, and how many it found."""
    counts = page.locator(f"{within} a[data-count]").evaluate_all(
        """(links) => links.filter((link) => !link.text.startsWith("about")).map((link) => {
            link.click();
            return [Number(link.dataset.count), parseInt(byId("status").textContent.replaceAll(",", ""))];
        })"""
    )
    assert counts
    return counts


def assert_every_number_finds_its_reviews(page):
    counts = every_drill_down(page)
    assert [found for _, found in counts] == [wanted for wanted, _ in counts]


def assert_every_quote_finds_its_review(page):
    quotes = page.locator("blockquote").evaluate_all(
        """(quotes) => quotes.map((quote) => {
            quote.querySelector("a").click();
            const shaded = [...document.querySelectorAll("#found p > span:not([class=''])")];
            const texts = shaded.map((span) => span.textContent);
            return [[quote.querySelector("a").text], texts, byId("found").children.length];
        })"""
    )
    assert quotes
    assert [(shaded, count) for _, shaded, count in quotes] == [(texts, 1) for texts, _, _ in quotes]


def test_the_page_opens_with_findings_and_every_number_and_quote_leads_to_its_reviews(show, reported):
    page = show(reported)
    assert page.title() == page.inner_text("h1") == "What people complain about in in.csv"
    sections = page.locator("section").evaluate_all("found => found.map((section) => section.id)")
    assert sections[:5] == ["findings", "warnings", "overview", "parents", "themes"]
    assert sections[5:10] == ["rating", "trends", "group-trends", "groups", "reviews"]
    assert page.locator("#findings li").count() == page.locator("#findings li blockquote").count() == 5
    assert "the soup was dreadful that day. North" in page.inner_text("#findings li:has-text('“North”') blockquote")
    assert "association" in page.inner_text("#overview")
    assert page.locator("#overview tbody th").all_inner_texts() == [FOOD, STAFF, PARKING]
    assert page.locator("#overview .praise").all_inner_texts()[1:] == ["\u2013", "\u2013"]
    assert page.locator("a[data-count]").count() > 70
    assert_every_number_finds_its_reviews(page)
    assert_every_quote_finds_its_review(page)


@on_both_screens
def test_a_link_a_reload_back_and_forward_all_keep_the_view(show, reported, width):
    page = show(reported, width)
    figure = page.locator("#groups tr:has-text('=East') td a").nth(2)
    figure.click()
    first = (status(page), chosen(page))
    assert first[1] == ["Category: food", "Sentiment: complaint", "shop: =East"]
    page.get_by_label("Search").press_sequentially("visit 1*")
    choose(page, "Sort", "oldest first")
    last = (status(page), chosen(page), listed_rows(page))
    assert last[0] != first[0]

    page.go_back()
    page.go_back()  # All that was typed is one step.
    assert (status(page), chosen(page), page.input_value("#search")) == (*first, "")
    page.go_back()
    assert (status(page), chosen(page), page.input_value("#category")) == ("1,500 reviews.", [], "")
    expect(figure).to_be_focused()
    expect(figure).to_be_in_viewport()
    for _ in range(3):
        page.go_forward()
    assert (status(page), chosen(page), listed_rows(page)) == last
    page.reload()
    assert (status(page), chosen(page), listed_rows(page)) == last

    shared = show(reported, width, view=page.url[page.url.index("#") :])
    assert (status(shared), chosen(shared), listed_rows(shared)) == last
    expect(shared.locator("#filters")).to_be_in_viewport()


def test_an_address_with_odd_unknown_or_hostile_parts_shows_what_it_could_apply(show, worded):
    page = show(worded, PHONE, policy=False)
    page.get_by_label("Show it").check()
    page.locator("#groups tr", has_text=ODD_SHOP).locator("a").first.click()
    page.reload()
    assert (chosen(page), listed_rows(page)) == ([f"shop: {ODD_SHOP}"], [20])
    page.evaluate("view => location.hash = new URLSearchParams(view)", {"category": HOSTILE, "from": "2024-01-01"})
    expect(page.locator("#status")).to_have_text("0 reviews.")
    assert chosen(page) == [f"Category: {HOSTILE}"]
    assert page.inner_text("#unknown") == "This report cannot filter by the link's from."
    page.locator("#chosen button").click()
    assert status(page) == "13 reviews."


def test_the_filters_combine_and_sort_and_the_matches_download(show, reported, records):
    page = show(reported, PHONE)
    steps = [
        ("Category", FOOD, records["sentiment_food"].notna()),
        ("Sentiment", "praise", records["sentiment_food"] == "positive"),
        ("shop", "=East", records["input_shop"] == "=East"),
        ("Rated at least", "3.5", records["stars"] >= 3.5),
        ("Rated at most", "4.4", records["stars"] <= 4.4),
        ("From", "2024-02-10", records["day"] >= "2024-02-10"),
        ("To", "2024-05-20", records["day"] <= "2024-05-20"),
    ]
    is_chosen = True
    for control, value, rows in steps:
        if control in ("From", "To"):
            page.get_by_label(control, exact=True).fill(value)
        else:
            choose(page, control, value)
        is_chosen &= rows
        assert status(page) == f"{is_chosen.sum()} reviews."

    wanted = records[is_chosen]
    orders = [
        ("newest", "day", False),
        ("oldest", "day", True),
        ("highest rated", "stars", False),
        ("lowest rated", "stars", True),
    ]
    for order, column, ascending in orders:
        choose(page, "Sort", f"{order} first")
        in_order = wanted.sort_values([column, "row"], ascending=[ascending, True])
        assert listed_rows(page) == in_order["row"].tolist()[:10]
    rows = downloaded(page)
    assert [int(row["row"]) for row in rows] == in_order["row"].tolist()
    first = in_order.iloc[0]
    assert FOOD + ": praise" in rows[0].pop("labels")
    assert rows[0] == {
        "source": "in.csv",
        "row": str(first["row"]),
        "shop": "'=East",
        "date": f"{first['day']:%Y-%m-%d}",
        "rating": f"{first['stars']:g}",
        "text": first["text"],
    }

    page.get_by_text("Clear the filters").click()
    page.get_by_text("Show more").click()
    page.reload()
    assert (status(page), len(listed_rows(page))) == ("1,500 reviews.", 60)


def test_no_downloaded_text_is_a_formula(show, worded):
    texts = {row["text"] for row in downloaded(show(worded))}
    assert texts >= set(map(escape_formulas, FORMULAS))


def test_a_download_has_no_column_name_twice(show, worded):
    text = show(worded).evaluate("csvText([[['source', 'a.csv'], ['source', 'web'], ['text', 'Good']]])")
    assert text.splitlines() == ['"source","source_2","text"', '"a.csv","web","Good"']


def test_the_search_finds_and_marks_whole_words_and_phrases(show, worded):
    page = show(worded, PHONE)
    marks_by_query = {
        "ETA": ["ETA", "eta"],
        "wrong eta": ["ETA", "wrong", "wrong", "eta"],
        '"wrong eta"': ["wrong eta"],
        "“eta was” the": ["The", "ETA was"],
        "cafe": ["Café"],
        "很慢": ["很慢"],
        "refund": [],
        "refund*": ["Refunds"],
        '"fine. the waiter"': ["fine.", "The waiter"],
        "(": ["("],
    }
    for query, marks in marks_by_query.items():
        page.get_by_label("Search").fill(query)
        assert page.locator("#found mark").all_inner_texts() == marks
        assert page.locator("#found li:not(:has(mark))").count() == 0


def test_each_label_leads_to_its_sentence_and_the_line_above_follows_the_sentiment(show, worded):
    page = show(worded, PHONE, view="#source=in.csv&row=20")
    sentences = {"food: neutral": "The soup was fine.", f"{STAFF}: complaint": "The waiter was rude."}
    for label, sentence in sentences.items():
        page.locator("#found").get_by_role("button", name=label).click()
        assert page.locator("#found .pointed:focus").all_inner_texts() == [sentence]
        assert page.locator("#found .pointed").count() == 1
    lines = {
        "praise": "They praise parking (1).",
        "neutral": "They are neutral about food (1).",
        "complaint": f"They complain about food (12), {STAFF} (1).",
        "all": f"They mention food (13), {STAFF} (1), parking (1).",
    }
    for sentiment, line in lines.items():
        choose(page, "Sentiment", sentiment)
        assert page.inner_text("#breakdown") == line


def test_a_complaint_has_one_meaning(show, reported, records):
    page = show(reported, PHONE)
    complaints = (records.filter(like="sentiment_") == "negative").any(axis=1).sum()
    assert page.locator("#overview p a").first.get_attribute("data-count") == str(complaints)
    choose(page, "Sentiment", "complaint")
    assert status(page) == f"{complaints} reviews."
    choose(page, "Category", "no category")
    assert chosen(page) == ["Category: no category", "Sentiment: negative in tone"]
    assert status(page) == f"{((records['categories'].str.len() == 0) & (records['row'] % 3 == 0)).sum()} reviews."


def test_only_the_categorys_themes_are_offered_and_their_counts_are_never_called_exact(show, reported):
    page = show(reported, PHONE)
    assert page.locator("#themes a[data-count]").all_inner_texts() == ["about 60 reviews"] * 3 + ["about 45 reviews"]
    themes = page.locator("#theme option")
    assert themes.all_inner_texts() == ["all", "cold", "hot", "rude", "a visit"]
    choose(page, "Theme", "cold")
    assert status(page).startswith("12 reviews, of about 60. Themes are found in a sample, so this count is not exact")
    choose(page, "Category", FOOD)
    assert (themes.all_inner_texts(), page.input_value("#theme")) == (["all", "cold", "hot"], "cold")
    choose(page, "shop", "North")
    assert "not exact" in status(page) and "about 60" not in status(page)
    choose(page, "Category", "all of visit")
    assert (themes.all_inner_texts(), page.input_value("#theme")) == (["all", "rude"], "")
    assert "not exact" not in status(page)
    page.get_by_text("about 45 reviews").click()
    assert status(page).startswith("9 reviews, of about 45.")


def test_groups_sort_by_any_column_and_the_small_ones_fold_away(show, grouped):
    page = show(grouped, PHONE)
    section = page.locator("#groups-2")
    names = section.locator("tbody:not(.all) th span:visible")
    branches = [f"branch {number}" for number in range(30)]
    section.get_by_role("button", name="branch").click()
    assert names.all_inner_texts() == branches
    assert "3 groups have under 5 reviews" in section.inner_text()
    section.get_by_label("Show them").check()
    assert names.all_inner_texts() == [*branches, "tiny 0", "tiny 1", "tiny 2"]
    section.get_by_label("Show them").uncheck()

    table = pcct_ray.results(grouped).summary("groups").query("category == 'food'").set_index("value")
    rates = sorted(table["complaint_rate"][branches])
    section.get_by_role("button", name=FOOD).click()
    assert table["complaint_rate"][names.all_inner_texts()].tolist() == rates[::-1]
    section.get_by_role("button", name=FOOD).click()
    page.reload()
    assert table["complaint_rate"][names.all_inner_texts()].tolist() == rates
    assert section.locator("[aria-sort=ascending]").inner_text() == FOOD

    choose(page, "shop", "North")
    choose(page, "branch", "branch 3")
    frame = pcct_ray.results(grouped).records().query("input_shop == 'North' and input_branch == 'branch 3'")
    assert status(page) == f"{len(frame)} reviews."


def test_groups_name_the_worst_and_show_their_counts_and_each_column_has_its_own_shades(show, grouped):
    page = show(grouped, PHONE)
    worst_food = page.locator("#groups .worst li", has_text=FOOD).inner_text()
    assert "North" in worst_food and "beyond chance" in worst_food
    assert "may be chance" in page.locator("#groups .worst li", has_text=STAFF).inner_text()
    assert "branch 7" in page.locator("#groups-2 .worst li", has_text=PARKING).inner_text()

    [north] = [row for row in summary_rows(grouped, "groups") if (row["value"], row["category"]) == ("North", FOOD)]
    rate, low, high = (round(100 * float(north[name])) for name in ("complaint_rate", "low", "high"))
    cell = page.locator("#groups tr:has-text('North') td").nth(2)
    assert cell.inner_text().split() == [f"{rate}%", "▲", north["complaints"], f"({low}\u2013{high}%)"]
    for column in range(3, 7):
        cells = page.locator(f"#groups-2 td:nth-child({column})")
        shades = cells.evaluate_all("cells => cells.map((cell) => Number(cell.style.getPropertyValue('--heat')))")
        assert (min(shades), max(shades)) == (0, 1)
    assert all(wanted == found for wanted, found in every_drill_down(page, "#groups-2 :is(.worst, tr:last-child)"))


@on_both_screens
def test_a_table_is_one_tab_stop_and_the_arrows_move_within_it(show, grouped, width):
    page = show(grouped, width)
    page.locator("#groups-2 .worst a").last.focus()
    page.keyboard.press("Tab")
    assert page.inner_text(":focus") == "branch"
    for key in ["Enter", "End", "ArrowLeft", "ArrowLeft", "PageDown", "ArrowDown", "ArrowDown", "ArrowUp", "Tab"]:
        page.keyboard.press(key)
    expect(page.get_by_label("Show them")).to_be_focused()
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    assert page.inner_text(":focus") == "Read the reviews"
    assert chosen(page) == ["Category: food", "Sentiment: complaint", "branch: branch 9"]
    page.get_by_text("Back to where you were").click()
    assert page.locator("#groups-2 tr:has-text('branch 9') :focus").count() == 1


def figure_of(page, title):
    return page.locator("figure").filter(has=page.get_by_role("heading", name=title, exact=True))


def is_marked(figure, day):
    """Return whether a chart has an upright line on a day."""
    opacity = """(canvas, day) => {
        const { scales, chartArea, currentDevicePixelRatio: ratio } = Chart.getChart(canvas);
        const x = scales.x.getPixelForValue(Date.parse(day));
        return canvas.getContext("2d").getImageData(x * ratio, (chartArea.top + 1) * ratio, 1, 1).data[3];
    }"""
    return figure.locator("canvas").evaluate(opacity, day) == 255


def plotted(figure):
    return figure.locator("canvas").evaluate("canvas => Chart.getChart(canvas).data.datasets[0].data.map(({y}) => y)")


def choose_last_point(figure):
    canvas = figure.locator("canvas")
    point = canvas.evaluate("canvas => Chart.getChart(canvas).getDatasetMeta(0).data.at(-1).getCenterPoint()")
    canvas.click(position={"x": point["x"] - 3, "y": point["y"] + 1})


def test_a_chart_marks_its_change_and_leads_to_a_periods_reviews(show, reported):
    page = show(reported, PHONE)
    staff = figure_of(page, STAFF)
    [change] = [row for row in summary_rows(reported, "changes") if (row["value"], row["category"]) == ("", STAFF)]
    assert is_marked(staff, change["first_day"][:8] + "01")
    assert "general" not in staff.inner_text()
    assert not is_marked(figure_of(page, FOOD), "2024-05-01")
    assert "No change beyond chance" in figure_of(page, FOOD).inner_text()

    june = [row for row in summary_rows(reported, "trends") if row["category"] == STAFF][-1]
    choose_last_point(staff)
    expect(page.locator("#status")).to_have_text(f"{june['complaints']} reviews.")
    assert chosen(page)[2:] == ["From: 2024-06-01", "To: 2024-06-28"]


@on_both_screens
def test_the_rating_has_a_line_with_its_change_and_what_accounts_for_that(show, changed, width):
    page = show(changed, width)
    results = pcct_ray.results(changed)
    ratings = results.summary("ratings")
    change = results.summary("changes").iloc[0]
    figure = figure_of(page, "Mean rating")
    assert plotted(figure) == pytest.approx(ratings["mean_rating"][1:].tolist(), abs=1e-4)
    assert is_marked(figure, "2024-03-01")

    points = results.summary("change_drivers").groupby("category")["contribution"].sum().sort_values()
    whole = change["estimate"] - change["other_estimate"]
    cells = page.locator("#contributions td:last-child").all_inner_texts()
    shown = [float(cell.replace("\u2212", "-")) for cell in cells]
    assert shown == pytest.approx([*points, whole - points.sum(), whole], abs=0.005)
    assert page.locator("#contributions tbody th").first.inner_text() == points.index[0]

    page.locator("#findings li > p a").first.click()
    assert chosen(page) == [f"From: {change['first_day']}", f"To: {change['last_day']}", "Has a rating: yes"]
    stars = [float(row["rating"]) for row in downloaded(page)]
    assert (len(stars), np.mean(stars)) == (change["records"], pytest.approx(change["estimate"], abs=1e-5))
    choose_last_point(figure)
    expect(page.locator("#status")).to_have_text(f"{ratings['records'].iloc[-1]} reviews.")


def test_a_general_rise_and_a_groups_own_are_told_apart_and_lead_to_their_days(show, changed):
    page = show(changed, PHONE)
    assert "The rise is general" in figure_of(page, "any category").inner_text()
    assert "That is a part of a general rise." in figure_of(page, FOOD).inner_text()

    north = figure_of(page, f"shop North: {STAFF}")
    assert page.locator("#group-trends h3").first.inner_text() == f"shop North: {STAFF}"
    assert "have risen" in north.inner_text() and "Elsewhere the rates are" in north.inner_text()
    assert "No group's" not in page.inner_text("#group-trends")
    assert is_marked(north, "2024-03-01")
    trends = pcct_ray.results(changed).summary("group_trends").set_index(["value", "category"]).sort_index()
    own = trends.loc["North", STAFF].sort_values("period")
    assert plotted(north) == pytest.approx(own["complaint_rate"].tolist(), abs=1e-4)
    assert plotted(figure_of(page, "shop 007: any category"))[0] is None
    choose_last_point(north)
    expect(page.locator("#status")).to_have_text(f"{own['complaints'].iloc[-1]} reviews.")
    counts = every_drill_down(page, ":is(#findings, figure, #rating)")
    assert all(wanted == found for wanted, found in counts)

    first_day = page.locator("#findings li > p a").first.get_attribute("href").removeprefix("#from=")[:10]
    page.locator("#findings blockquote a").first.click()
    assert downloaded(page)[0]["date"] >= first_day


def test_only_what_its_ratings_contradict_is_marked(show, changed):
    page = show(changed, PHONE)
    [marked] = page.locator("#overview th:has(.contradicted)").all_inner_texts()
    [mean] = pcct_ray.results(changed).summary("drivers").query("contradicted")["mean_rating"]
    assert marked == f"{PARKING}\n⚠ May be mislabelled: these complaints have a mean rating of {mean:.2f}."
    assert page.locator("#trends figure:has(.contradicted) h3").all_inner_texts() == [PARKING]
    assert page.locator("#themes li:has(.contradicted) b").all_inner_texts() == ["no complaints"]
    assert page.locator("#themes li").count() == 2
    assert page.inner_text("#gravest .card") == "No complaint was found to be grave."


def test_print_opens_every_section_and_names_the_filters(show, reported):
    page = show(reported, view="#category=food&group.shop=North&search=soup")
    closed = page.locator("details:not([open])")
    closed_count = closed.count()
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert closed.count() == 0
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert closed.count() == closed_count > 0

    page.emulate_media(media="print")
    assert not page.is_visible("#filters") and page.is_visible("#found") and page.locator("canvas").last.is_visible()
    printed = page.inner_text("#reviews")
    for text in ("Category: food", "shop: North", "Search: soup", f"the first 10 of {status(page).split()[0]}"):
        assert text in printed
    assert page.locator("#groups .rates").evaluate("table => table.scrollHeight <= table.clientHeight")
    page.emulate_media(media="screen")


def test_the_page_works_in_a_notebooks_frame(show, reported):
    page = show(reported, PHONE)
    page.goto("about:blank")
    page.set_content(pcct_ray.results(reported)._repr_html_())
    frame = page.frames[1]
    steps = page.evaluate("history.length")
    frame.get_by_role("link", name="Groups").click()
    figure = frame.locator("#groups tr:has-text('North') td a").nth(2)
    figure.click()
    assert status(frame) == f"{figure.get_attribute('data-count')} reviews."
    rows = downloaded(page, frame)
    assert [row["shop"] for row in rows] == ["North"] * int(figure.get_attribute("data-count"))
    frame.get_by_text("Back to where you were").click()
    expect(figure).to_be_focused()
    assert (page.url, page.evaluate("history.length")) == ("about:blank", steps)


def test_users_text_stays_text_and_the_quotes_are_the_clearest(show, tmp_path):
    rows = [
        label_row(row, f"The soup was lovely and came hot, on visit {row}.", {FOOD: "positive"}) for row in range(6)
    ]
    rows += [label_row(6, "The soup was a little dull, I am sorry to say.", {FOOD: "negative"}, score=0.99, sure=0.6)]
    rows += [label_row(7, "The soup was disgusting and I will never return.", {FOOD: "negative"}, shop=BREAKOUT)]
    rows += [label_row(8, BREAKOUT + "x" * 9000, {STAFF: "negative"}, shop=None)]
    rows += [label_row(9 + row, f"I hated the delivery on day {row}.", {}) for row in range(7)]
    assert main(["report", labelled(tmp_path, rows), "--group-by", "SHOP"]) == 0
    page = show(tmp_path, PHONE, policy=False)  # So that it is the escaping that is tested.
    assert "too few complaints to support any finding" in page.inner_text("#findings")
    names = page.locator("#groups tbody th span").all_text_contents()
    assert [name[:9] for name in names] == ["A", "(blank)", "</script>"]
    page.locator("#overview tr", has_text=STAFF).locator(".rate a").click()
    assert page.inner_text("#found p").startswith(f"</script><!--<script> {HOSTILE}xxx")
    assert page.inner_text("#found .labels") == f"{STAFF}: complaint"
    assert page.locator("#category-1 .complaints blockquote").all_text_contents() == [rows[7]["text"], rows[6]["text"]]
    assert page.inner_text("#run").split()[-2:] == ["label", "12"]


def test_exact_themes_and_parents_lead_to_their_reviews(show, tmp_path):
    rows = review_rows(300)
    folder = with_parents(reviewed(tmp_path, rows), {STAFF: BREAKOUT, PARKING: BREAKOUT})
    soup = [row for row in rows if row["categories"] == [FOOD] and row["sentiments"] == ["negative"]]
    with_themes(folder, {(FOOD, "negative", f"={BREAKOUT}"): soup, ("", "negative", "a visit"): rows[:1]})
    assert main(["report", folder, *ALL]) == 0
    page = show(tmp_path, PHONE, policy=False)
    assert page.locator("#themes summary").all_inner_texts() == [FOOD, "no category"]
    assert page.locator("#themes a[data-count]").all_inner_texts() == [f"{len(soup) // 2} reviews", "1 review"]
    page.locator("#themes a[data-count]").first.click()
    assert status(page) == f"{len(soup) // 2} reviews."
    assert set(page.locator("#found p .negative").all_inner_texts()) == {soup[0]["text"]}
    assert page.locator("#parents tbody tr").count() == 1
    assert "No group's complaints moved clearly" in page.inner_text("#group-trends")
    assert page.locator("#group-trends figure").count() == 0  # A dozen reviews a month make no line.
    assert_every_number_finds_its_reviews(page)
    [first, _] = summary_rows(tmp_path, "themes")
    assert (first["theme"][:4], first["segments"]) == ("'=</", str(len(soup)))


def test_a_page_that_cannot_hold_every_review_says_so_and_has_some_for_each_number(show, sampled):
    page = show(sampled, PHONE, view="#sentiment=negative")
    assert "of the 7,500 that match. This page holds a sample: " in status(page)
    assert len(downloaded(page)) == int(status(page).split()[0].replace(",", "")) < 7500
    page.get_by_label("Search").fill("visit")
    assert "more may match. This page holds a sample" in status(page)
    assert all(0 < found <= wanted for wanted, found in every_drill_down(page) if wanted)
    assert page.locator("#details .complaints blockquote").count() == 10
    assert_every_quote_finds_its_review(page)


@on_both_screens
def test_the_gravest_complaints_follow_the_findings_and_lead_to_their_rows(show, sampled, width):
    page = show(sampled, width)
    assert page.locator("section").nth(1).get_attribute("id") == "gravest"
    assert page.locator("#gravest li:visible").count() == 8
    page.get_by_text("12 more").click()
    headings = [text.splitlines()[0] for text in page.locator("#gravest li").all_inner_texts()]
    assert headings == [f"Injury or illness in.csv, row {row}" for row in range(29_204, 14_003, -800)]
    page.locator("#gravest blockquote a").last.click()
    assert (status(page), listed_rows(page)) == ("1 review.", [14_004])


def test_corrected_rates_lead_to_the_models_own_labels_and_say_so(show, tmp_path):
    folder = reviewed(tmp_path, review_rows(600))
    assert main(["export", folder, "--random", "300"]) == 0
    sample = pd.read_csv(tmp_path / "random.csv", keep_default_na=False)
    is_missed = (sample["row"] % 4 == 0) & ~sample["categories"].str.contains(PARKING)
    sample.loc[is_missed, ["categories", "sentiments"]] += [f"; {PARKING}", "; negative"]
    sample.to_csv(tmp_path / "checked.csv")
    assert main(["report", folder, *ALL, "--period", "week", "--gold", str(tmp_path / "checked.csv")]) == 0
    parking = pcct_ray.results(folder).summary("categories").iloc[2]
    page = show(tmp_path, PHONE)
    figure = page.locator("#overview tr", has_text=PARKING).locator(".rate a")
    assert figure.inner_text() == f"{parking['complaint_rate']:.0%}" != f"{parking['uncorrected_rate']:.0%}"
    figure.click()
    assert status(page) == f"{parking['complaints']} reviews."
    assert "differ from the corrected rates" in page.inner_text("#reviews")
    assert_every_number_finds_its_reviews(page)


def test_the_page_says_how_right_the_labels_are_as_the_table_does(show, tmp_path):
    rows = daily_rows(lambda day, shop: [0.3, 0.3, 0], records=600)
    folder = reviewed(tmp_path, rows)
    store_checks(folder, [(row["text"], {STAFF: "negative"} if row["row"] % 4 else {}) for row in rows[::15]])
    assert main(["report", folder]) == 0
    page = show(tmp_path, PHONE)
    table = summary_rows(tmp_path, "accuracy")
    for title, category in (("all categories", ""), (STAFF, STAFF)):
        cells = page.locator("#accuracy tr", has_text=title).locator("td").all_inner_texts()
        for cell, row in zip(cells, [row for row in table if row["category"] == category], strict=True):
            estimate, low, high = (f"{float(row[name]):.0%}" for name in ("estimate", "low", "high"))
            assert cell == f"{estimate} {row['right']} of {row['labels']} ({low} to {high})"
    assert page.locator("#accuracy tr", has_text=PARKING).locator("td").all_inner_texts() == ["\u2013"] * 3
    assert f"About {table[0]['checks_to_halve']} more" in page.inner_text("#accuracy")
    assert "after 60 more" in page.inner_text("#accuracy")


def test_a_model_without_sentiment_gets_a_page_of_mentions(show, tmp_path):
    rows = [row | {"sentiments": None, "sentiment_scores": None} for row in review_rows(600)]
    assert main(["report", reviewed(tmp_path, rows), *ALL, "--period", "quarter"]) == 0
    page = show(tmp_path, PHONE)
    assert page.title() == "What people wrote about in in.csv"
    assert page.locator("#sentiment").count() == 0
    assert "The highest for each category" in page.inner_text("#groups")
    choose(page, "Category", PARKING)
    assert page.inner_text("#breakdown").startswith("They mention parking")
    assert set(page.locator("#found .labels button").all_inner_texts()) <= set(NAMES)
    assert_every_number_finds_its_reviews(page)
    assert_every_quote_finds_its_review(page)


def test_a_disconnected_ranking_says_who_leads_each_group_and_how_surely(show, ranked):
    page = show(ranked, PHONE, policy=False)
    assert page.title() == "What people prefer in in.csv"
    first, second = page.locator("#findings li").all_inner_texts()
    assert first.startswith("In group 1, Go leads clearly. The chance that it is truly ahead of C++")
    assert first.endswith("is over 99%. Head to head, they stand 14\u20131.")
    assert second.startswith("In group 2, Zig leads, but not surely.")
    assert page.locator("#ranking .chart b").all_inner_texts() == ["Go", "C++", "D", "Zig", "<i>Ada</i>"]
    assert "do not connect the entities" in page.inner_text("#warnings")
    assert '"Lua"' in page.inner_text("#warnings")
    assert page.locator("#details h4").first.inner_text() == "14 for Go, on speed (14)"

    page.emulate_media(media="print")
    # A background is left out of print unless the user asks for it, and a border is not.
    for shape in ("i", "u"):
        expect(page.locator(f"#ranking .interval {shape}").first).not_to_have_css("border-top-width", "0px")
    page.emulate_media(media="screen")


def test_a_score_of_the_ranking_leads_to_its_sentences(show, ranked):
    page = show(ranked, PHONE, policy=False)
    page.get_by_role("link", name="4\u20130", exact=True).click()
    page.reload()
    assert (status(page), chosen(page)) == ("4 preferences.", ["Entity: Go", "Against: D"])
    assert page.locator("#found p .positive").all_inner_texts() == ["Go or D?"] * 4
    found = [(row["source"], row["row"], row["winner"], row["loser"]) for row in downloaded(page)]
    assert found == [("in.csv", str(row), "Go", "D") for row in range(16, 20)]
    choose(page, "Against", "all")
    choose(page, "Outcome", "lost")
    assert page.locator("#found .labels").all_inner_texts() == ["C++ over Go, on speed"]
    assert_every_number_finds_its_reviews(page)
    assert_every_quote_finds_its_review(page)


def test_a_large_ranking_shows_its_leader_and_has_some_sentences_for_each_number(show, tmp_path, monkeypatch):
    monkeypatch.setattr("pcct_ray.preference.ranking._MAX_SAMPLED", 100)
    names = [f"Team{number}" for number in range(130)]
    outcomes = []
    for first, second in combinations(range(130), 2):
        if second - first < 6:
            outcomes += [(names[first], names[second], label) for label in "ab"]
    outcomes += [("Newcomer", names[50], "a")] * 2
    assert main(["report", preferred(tmp_path, outcomes, [*names, "Newcomer"])]) == 0
    page = show(tmp_path, PHONE)
    assert page.inner_text("#findings li").startswith("Newcomer leads, but not surely.")
    assert "129 more could also be ahead" in page.inner_text("#findings li")
    assert page.locator("#ranking .chart b").count() == 100
    assert "31 less compared entities are not shown" in page.inner_text("#ranking")
    assert "This page holds a sample" in status(page)
    assert all(0 < found <= wanted for wanted, found in every_drill_down(page) if wanted)
    assert_every_quote_finds_its_review(page)


@pytest.mark.parametrize(("labels", "phrase"), [("ab", "are tied for the lead"), (["none"], "nothing to rank")])
def test_a_ranking_without_a_leader_names_none(show, tmp_path, labels, phrase):
    assert main(["report", preferred(tmp_path, [("Go", "C", label) for label in labels], ["Go", "C"])]) == 0
    assert phrase in show(tmp_path, PHONE).inner_text("main")


def test_the_chance_of_overtaking_the_leader_by_hand():
    [[first, second]] = rank(["a", "b"], {("a", "b"): 520, ("b", "a"): 480})
    z = math.log(520 / 480) / math.sqrt(1 / 520 + 1 / 480)
    assert first.chance_above_leader is None
    assert second.chance_above_leader == pytest.approx(math.erfc(z / math.sqrt(2)) / 2, abs=1e-3)


def test_the_rankings_table_has_the_chance_that_the_page_states(ranked):
    standings = count_preferences(open_finished_run(str(ranked), "prefer predict"))
    chances = {row["entity"]: row["chance_above_leader"] for row in export.ranking(standings)}
    assert chances["Zig"] is chances["Lua"] is None
    assert f"overtake it, is {1 - chances['<i>Ada</i>']:.0%}." in (ranked / "report.html").read_text()


def test_names_that_are_cut_short_stay_apart():
    names = unique_names(["x" * 90 + "a", "x" * 90 + "b", "any category", "any category"])
    assert len(set(names)) == 4 and names[2] == "any category"


def test_a_preference_is_quoted_by_its_sentence_under_any_name(tmp_path):
    run = open_finished_run(preferred(tmp_path, [("Go", "C", "a")], ["Go", "C"]), "prefer predict")
    [part] = (tmp_path / "preferences").iterdir()
    row = pq.read_table(part).to_pylist()[0] | {"text": "Hello. Golang beats ANSI. Bye."}
    pq.write_table(pa.Table.from_pylist([row]), part)
    run.record.synonyms = {"Go": ["Golang"], "C": ["ANSI"]}
    standings = count_preferences(run)
    assert [quote.text for quote in standings.duels[0][0].sentences.quotes] == ["Golang beats ANSI."]


def test_the_page_stays_under_ten_megabytes_and_warns_of_confused_categories(tmp_path):
    both = {FOOD: "positive", STAFF: "negative"}
    text = "<é&>" * 500  # Each of these takes several bytes in the page.
    rows = [label_row(row, f"{row} {text}", both if row % 2 else {}, shop=f"shop {row}") for row in range(1500)]
    folder = labelled(tmp_path, rows)
    assert main(["report", folder, "--group-by", "shop"]) == 0
    assert 9_000_000 < (tmp_path / "report.html").stat().st_size < 10_000_000
    [warning] = all_segment_stats(open_finished_run(folder, "label"), masked).confusions()
    assert warning.startswith(f'"{FOOD}" and "{STAFF}" are often confused: 100%')


def test_a_categorys_evidence_is_marked_in_its_quotes_and_in_the_reader(show, tmp_path):
    both = {FOOD: "negative", STAFF: "negative"}
    text = "😡😡 Mail  jo@example.com &amp; ask:<br />the <i>cold</i> soup, and a rude <u <waiter."
    rows = [
        with_evidence(label_row(2, text, both), "cold</i> soup", "rude <u <waiter"),
        with_evidence(label_row(3, "Waiting " * 60 + "for stale bread.", {FOOD: "negative"}), "stale bread"),
        with_evidence(label_row(4, "Waiting " * 900 + "for burnt toast.", {FOOD: "negative"}), "burnt toast"),
        label_row(5, "An earlier release labelled this soup.", {FOOD: "negative"}) | {"evidence": None},
    ]
    for row in range(6, 66):
        rows.append(with_evidence(label_row(row, f"No space at gate {row}.", {PARKING: "negative"}), "No space"))
    labelled(tmp_path, rows)
    with_themes(tmp_path, {(STAFF, "negative", "rude"): rows[:1]})
    assert main(["report", str(tmp_path)]) == 0

    def marked(page, place):
        return page.locator(f"{place} .evidence").all_text_contents()

    page = show(tmp_path, view="#category=food")
    assert set(marked(page, "#details")) == {"cold soup", "rude <u <waiter", "No space"}
    assert set(marked(page, "#category-2")) == {"cold soup"}
    assert marked(page, "#themes") == ["rude <u <waiter"]
    assert "No space" in marked(page, "#findings")
    assert marked(page, "#found") == ["cold soup", "stale bread"]
    assert marked(show(tmp_path, view="#theme=rude"), "#found") == ["rude <u <waiter"]

    page = show(tmp_path, view='#category=food&search="the cold"')
    assert marked(page, "#found") == ["cold soup"]
    assert page.locator("#found mark").all_text_contents() == ["the ", "cold"]
    assert page.inner_text("#found p").strip() == "😡😡 Mail [email] & ask: the cold soup, and a rude <u <waiter."
