"""The pages, in real Chromium with the network off."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from finished import HOSTILE, NAMES, label_row, labelled, preferred, with_parents, with_themes
from playwright.sync_api import sync_playwright
from simulated import FOOD, PARKING, STAFF, review_rows, reviewed, summary_rows

import pcct_ray
from pcct_ray.analysis.findings.segment_stats import all_segment_stats
from pcct_ray.cli.main import main
from pcct_ray.corpus.text.masking import masked
from pcct_ray.preference.ranking import count_preferences
from pcct_ray.report import labels_page
from pcct_ray.runs.finished import open_finished_run

ALL = ["--group-by", "shop", "--date-column", "day", "--rating-column", "stars", "--period", "month"]
BREAKOUT = f"</script><!--<script>\u2028{HOSTILE}"


@pytest.fixture(scope="module")
def browser(chromium):
    quiet = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=quiet) as browser:
        yield browser


@pytest.fixture
def show(browser):
    """Opens a folder's report, and checks that it fits, fetches nothing, logs nothing and runs no text of a user's."""
    opened, problems = [], []

    def open_page(folder, width=1280, *, policy=True):
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, bypass_csp=not policy)
        address = (folder / "report.html").as_uri()
        page.on("request", lambda request: request.url == address or problems.append(request.url))
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error.message))
        page.goto(address)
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
    folder = tmp_path_factory.mktemp("reported")
    assert main(["report", reviewed(folder, review_rows(1500)), *ALL]) == 0
    return folder


def every_drill_down(page):
    """Click each number in turn. Return how many reviews it stands for, and how many it found."""
    return page.evaluate(
        """() => [...document.querySelectorAll("button[data-count]")].map((button) => {
            button.click();
            return [Number(button.dataset.count), parseInt(byId("status").textContent.replaceAll(",", ""))];
        })"""
    )


def test_the_page_opens_with_findings_and_every_number_leads_to_its_reviews(show, reported):
    page = show(reported)
    sections = page.locator("section").evaluate_all("found => found.map((section) => section.id)")
    assert sections[:6] == ["findings", "warnings", "overview", "trends", "groups", "reviews"]
    assert page.locator("#findings li").count() == page.locator("#findings li blockquote").count() == 5
    assert "the soup was dreadful that day. North" in page.inner_text("#findings li:has-text('“North”') blockquote")
    assert "association" in page.inner_text("#overview")
    assert page.locator("#overview tbody th").all_inner_texts() == [FOOD, STAFF, PARKING]
    assert page.locator("#overview .praise").all_inner_texts()[1:] == ["\u2013", "\u2013"]
    assert page.locator("#groups tr:has-text('North') .high").count() >= 1
    counts = every_drill_down(page)
    assert len(counts) > 70
    assert [found for _, found in counts] == [wanted for wanted, _ in counts]


def test_the_filters_and_the_search_on_a_phone(show, reported):
    page, frame = show(reported, 360), pcct_ray.results(reported).records().dropna(subset="text")
    steps = [
        ("Category", FOOD, frame["sentiment_food"].notna()),
        ("Sentiment", "praise", frame["sentiment_food"] == "positive"),
        ("Group", "=East", frame["input_shop"] == "=East"),
        ("Period", "Feb 2024", frame["input_day"].str.contains("Feb")),
    ]
    chosen = True
    for control, option, rows in steps:
        page.get_by_label(control, exact=True).select_option(label=option)
        chosen &= rows
        assert page.inner_text("#status") == f"{chosen.sum()} reviews."
    wanted = frame[chosen].iloc[-1]
    page.get_by_label("Search").fill(f"LOVELY  {wanted['row']}.")
    assert page.inner_text("#found p") == wanted["text"]
    day = wanted["input_day"].split("-")[0]
    assert page.inner_text("#found .about") == f"{day} Feb 2024 · rated {wanted['input_stars']} · =East"
    assert set(page.locator("#found mark").all_inner_texts()) == {"I thought that the soup was lovely that day."}
    page.get_by_label("Search").fill("nowhere")
    assert (page.inner_text("#status"), page.locator("#found li").count()) == ("0 reviews.", 0)
    page.get_by_text("Clear the filters").click()
    page.get_by_text("Show more").click()
    assert (page.inner_text("#status"), page.locator("#found li").count()) == ("1,500 reviews.", 60)


def test_the_keyboard_the_chart_and_print(show, reported):
    page = show(reported)
    figure = page.locator("#findings li:has-text('have risen') button")
    figure.focus()
    page.keyboard.press("Enter")
    assert page.locator(":focus").inner_text() == "Read the reviews"
    assert page.locator("#period option:checked").inner_text() == "from May 2024 on"
    for _ in range(6):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert figure.evaluate("button => button === document.activeElement")

    chart = page.locator(f"canvas[data-category='{NAMES.index(STAFF)}']")
    june = [row for row in summary_rows(reported, "trends") if row["category"] == STAFF][-1]
    point = chart.evaluate("canvas => Chart.getChart(canvas).getDatasetMeta(0).data.at(-1).getCenterPoint()")
    chart.click(position={"x": point["x"] - 3, "y": point["y"]})
    page.locator("#period option:checked", has_text="Jun 2024").wait_for(state="attached")
    assert page.inner_text("#status") == f"{june['complaints']} reviews."

    page.emulate_media(media="print")
    assert not page.is_visible("#filters") and page.is_visible("#found") and chart.is_visible()
    assert page.locator("#groups .rates").evaluate("table => table.scrollHeight <= table.clientHeight")


def test_users_text_stays_text_and_the_quotes_are_the_sharpest(show, tmp_path):
    rows = [
        label_row(row, f"The soup was lovely and came hot, on visit {row}.", {FOOD: "positive"}) for row in range(6)
    ]
    rows += [label_row(6, "The soup was a little dull, I am sorry to say.", {FOOD: "negative"}, score=0.99, sure=0.6)]
    rows += [label_row(7, "The soup was disgusting and I will never return.", {FOOD: "negative"}, shop=BREAKOUT)]
    rows += [label_row(8, BREAKOUT + "x" * 9000, {STAFF: "negative"}, shop=None)]
    rows += [label_row(9 + row, f"I hated the delivery on day {row}.", {}) for row in range(7)]
    assert main(["report", labelled(tmp_path, rows), "--group-by", "SHOP"]) == 0
    page = show(tmp_path, 360, policy=False)  # So that it is the escaping that is tested.
    assert "too few complaints to support any finding" in page.inner_text("#findings")
    names = page.locator("#groups tbody th").all_inner_texts()
    assert [name[:9] for name in names] == ["all", "A", "(blank)", "</script>"]
    page.locator("#overview tr", has_text=STAFF).locator(".rate button").click()
    assert page.inner_text("#found p").startswith(f"</script><!--<script> {HOSTILE}xxx")
    assert page.inner_text("#found li small:last-child") == f"{STAFF}: complaint"
    assert page.locator("#category-1 .complaints blockquote").all_text_contents() == [rows[7]["text"], rows[6]["text"]]
    assert page.inner_text("#run").split()[-2:] == ["label", "12"]


def test_themes_and_parents_lead_to_their_reviews(show, tmp_path):
    rows = review_rows(300)
    folder = with_parents(reviewed(tmp_path, rows), {STAFF: BREAKOUT, PARKING: BREAKOUT})
    soup = [row for row in rows if row["categories"] == [FOOD] and row["sentiments"] == ["negative"]]
    with_themes(folder, {(FOOD, "negative", f"={BREAKOUT}"): soup, ("", "negative", "a visit"): rows[:1]})
    assert main(["report", folder, *ALL]) == 0
    page = show(tmp_path, 360, policy=False)
    assert page.locator("#themes summary").all_inner_texts() == [FOOD, "no category"]
    assert page.locator("#themes button").all_inner_texts() == [f"{len(soup) // 2} reviews", "1 review"]
    page.locator("#themes button").first.click()
    assert set(page.locator("#found mark").all_inner_texts()) == {soup[0]["text"]}
    assert page.locator("#parents tbody tr").count() == 1
    counts = every_drill_down(page)
    assert [found for _, found in counts] == [wanted for wanted, _ in counts]
    [first, _] = summary_rows(tmp_path, "themes")
    assert (first["theme"][:4], first["segments"]) == ("'=</", str(len(soup)))


def test_a_page_that_cannot_hold_every_review_says_so_and_has_some_for_each_number(show, tmp_path, monkeypatch):
    monkeypatch.setattr(labels_page, "MAX_PAGE_BYTES", 1_120_000)
    assert main(["report", reviewed(tmp_path, review_rows(1500)), *ALL]) == 0
    assert 1_100_000 < (tmp_path / "report.html").stat().st_size <= 1_120_000
    page = show(tmp_path)
    assert "This page holds a sample" in page.inner_text("#status")
    assert all(0 < found <= wanted for wanted, found in every_drill_down(page) if wanted)
    page.locator("#overview .rate button").first.click()
    assert f"of the {summary_rows(tmp_path, 'categories')[0]['complaints']} behind this" in page.inner_text("#status")


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_of_preferences(show, tmp_path, width):
    outcomes = [("Go", "C", "a")] * 5 + [("C", "Go", "a"), ("Go", "C", "none"), ("<i>Ada</i>", "Zig", "b")]
    assert main(["report", preferred(tmp_path, outcomes, ["C", "Go", "<i>Ada</i>", "Zig", "Lua"])]) == 0
    page = show(tmp_path, width, policy=False)
    assert page.locator("#ranking .chart b").all_inner_texts() == ["Go", "C", "Zig", "<i>Ada</i>"]
    assert "do not connect the entities" in page.inner_text("#warnings")
    assert '"Lua"' in page.inner_text("#warnings")
    assert page.locator(".won").all_inner_texts() == ["5\u20131", "1\u20130"]
    assert page.locator("#details h4").first.inner_text() == "5 for Go, on speed (5)"
    assert page.locator("#details blockquote").first.inner_text() == "Go or C?"


def test_a_preference_is_quoted_by_its_sentence_under_any_name(tmp_path):
    run = open_finished_run(preferred(tmp_path, [("Go", "C", "a")], ["Go", "C"]), "prefer predict")
    [part] = (tmp_path / "preferences").iterdir()
    row = pq.read_table(part).to_pylist()[0] | {"text": "Hello. Golang beats ANSI. Bye."}
    pq.write_table(pa.Table.from_pylist([row]), part)
    run.record.synonyms = {"Go": ["Golang"], "C": ["ANSI"]}
    standings = count_preferences(run)
    assert standings.duels[0][0].sentences.texts == ["Golang beats ANSI."]


def test_the_page_stays_under_ten_megabytes_and_warns_of_confused_categories(tmp_path):
    both = {FOOD: "positive", STAFF: "negative"}
    text = "<é&>" * 500  # Each of these takes several bytes in the page.
    rows = [label_row(row, f"{row} {text}", both if row % 2 else {}, shop=f"shop {row}") for row in range(1500)]
    folder = labelled(tmp_path, rows)
    assert main(["report", folder, "--group-by", "shop"]) == 0
    assert 9_000_000 < (tmp_path / "report.html").stat().st_size < 10_000_000
    [warning] = all_segment_stats(open_finished_run(folder, "label"), masked).confusions()
    assert warning.startswith(f'"{FOOD}" and "{STAFF}" are often confused: 100%')
