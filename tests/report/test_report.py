"""The page, in real Chromium."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from finished import HOSTILE, NAMES, label_row, labelled, preferred
from playwright.sync_api import sync_playwright

from pcct_ray.analysis.digest import digest_labels
from pcct_ray.cli.main import main
from pcct_ray.preference.standings import digest_preferences
from pcct_ray.runs.finished import finished_run

FOOD, STAFF, _ = NAMES


@pytest.fixture(scope="module")
def show(chromium):
    """Opens a folder's report at a width, and checks that it runs nothing, fetches nothing and fits."""
    quiet = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=quiet) as browser:

        def open_page(folder, width):
            # Without the page's own policy, so that it is the escaping that is tested.
            page, requests = browser.new_page(viewport={"width": width, "height": 800}, bypass_csp=True), []
            page.on("request", lambda request: requests.append(request.url))
            page.goto((folder / "report.html").as_uri())
            assert requests == [page.url]
            assert page.title() != "run"
            assert page.locator("script, img").count() == 0
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert HOSTILE in page.inner_text("#warnings")
            return page

        yield open_page


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_of_labels(show, tmp_path, width):
    rows = [
        label_row(row, f"The soup was lovely and came hot, on visit {row}.", {FOOD: "positive"}) for row in range(6)
    ]
    rows += [
        label_row(
            6, "The soup was a little dull, I am sorry to say.", {FOOD: "negative"}, shop=HOSTILE, score=0.99, sure=0.6
        )
    ]
    rows += [label_row(7, "The soup was disgusting and I will never return.", {FOOD: "negative"}, shop=HOSTILE)]
    rows += [label_row(8, HOSTILE + "x" * 5000, {STAFF: "negative"}, shop=None)]
    rows += [label_row(9 + row, f"I hated the delivery on day {row}.", {}) for row in range(7)]
    folder = labelled(tmp_path, rows)
    assert main(["report", folder, "--group-by", "SHOP"]) == 0
    page = show(tmp_path, width)
    assert page.locator("#overview .chart b").all_inner_texts() == [*NAMES, "no category"]
    assert page.locator("#overview .figures").first.inner_text().split() == [
        "50%",
        "75%",
        "praise,",
        "25%",
        "complaint",
    ]
    praise, complaint = (
        page.locator(f"#overview .bar .{kind}").first.bounding_box()["width"] for kind in ("positive", "negative")
    )
    assert praise == pytest.approx(3 * complaint, rel=0.02)
    assert page.locator("#category-1 .complaints blockquote").all_inner_texts() == [rows[7]["text"], rows[6]["text"]]
    assert page.locator("#category-2 .typical blockquote").inner_text().startswith(HOSTILE)
    assert page.locator("#themes h3").all_inner_texts() == ["delivery in 100% of them"]
    assert [title[:8] for title in page.locator(".group h3").all_inner_texts()] == ["(blank) ", "<script>", "A 13 sen"]
    assert page.locator(".group .figures").all_inner_texts()[3:] == ["100%", "0%", "0%", "46%", "0%", "0%"]
    assert page.inner_text("#run").split()[-2:] == ["label", "12"]


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_of_preferences(show, tmp_path, width):
    outcomes = [("Go", "C", "a")] * 5 + [("C", "Go", "a"), ("Go", "C", "none"), ("<i>Ada</i>", "Zig", "b")]
    assert main(["report", preferred(tmp_path, outcomes, ["C", "Go", "<i>Ada</i>", "Zig", "Lua"])]) == 0
    page = show(tmp_path, width)
    assert page.locator("#ranking .chart b").all_inner_texts() == ["Go", "C", "Zig", "<i>Ada</i>"]
    assert "do not connect the entities" in page.inner_text("#warnings")
    assert '"Lua"' in page.inner_text("#warnings")
    assert page.locator(".won").all_inner_texts() == ["5\u20131", "1\u20130"]
    assert page.locator("#details h4").first.inner_text() == "5 for Go, on speed (5)"
    assert page.locator("#details blockquote").first.inner_text() == "Go or C?"


def test_a_preference_is_quoted_by_its_sentence_under_any_name(tmp_path):
    run = finished_run(preferred(tmp_path, [("Go", "C", "a")], ["Go", "C"]), "prefer predict")
    [part] = (tmp_path / "preferences").iterdir()
    row = pq.read_table(part).to_pylist()[0] | {"text": "Hello. Golang beats ANSI. Bye."}
    pq.write_table(pa.Table.from_pylist([row]), part)
    run.record["synonyms"] = {"Go": ["Golang"], "C": ["ANSI"]}
    standings = digest_preferences(run)
    assert standings.duels[0][0].sentences.texts == ["Golang beats ANSI."]


def test_the_page_stays_small_and_warns_of_confused_categories(tmp_path):
    both = {FOOD: "positive", STAFF: "negative"}
    rows = [
        label_row(row, f"Sentence {row} " * 30, both if row % 2 else {}, shop=f"shop {row}") for row in range(30_000)
    ]
    folder = labelled(tmp_path, rows)
    assert main(["report", folder, "--group-by", "shop"]) == 0
    assert (tmp_path / "report.html").stat().st_size < 200_000
    [warning] = digest_labels(finished_run(folder, "label"), None).confusions()
    assert warning.startswith(f'"{FOOD}" and "{STAFF}" are often confused: 100%')


def test_a_column_that_was_not_kept_is_refused(tmp_path, capsys):
    assert main(["report", labelled(tmp_path, [label_row(0, "Good.", {FOOD: "positive"})]), "--group-by", "city"]) == 2
    assert 'Choose among "shop"' in capsys.readouterr().err
