"""The whole loop of `pcct review`: a real process, a tiny student that a release trained, and Chromium."""

import json
import re
import shutil
import sys
from contextlib import contextmanager

from conftest import ROOT
from playwright.sync_api import expect
from processes import finished, free_port, started
from review_page import applied, listed, loopback_browser, press

import pcct_ray
from pcct_ray.corpus.labels.answers import PersonsAnswers
from pcct_ray.runs.finished import open_finished_run

JOBS = ROOT / "tests/released-jobs"
NAMES = ["food", "staff", "price"]


@contextmanager
def reviewing(folder, port):
    flags = ["--config", "tiny.toml", "--steps", "20", "--port", port]
    with started(sys.executable, "-m", "pcct_ray", "review", "out", *flags, cwd=folder) as process:
        said = ""
        while not (address := re.search(r"http://\S+", said)):
            line = process.stdout.readline()
            assert line, said
            said += line
        yield process, address[0]


def read(page):
    """Return the text, once the page would take an answer to it."""
    expect(page.locator("#accept")).to_be_enabled()
    return page.inner_text("#text")


def blame_staff(page):
    """Answer that the text is a complaint about the staff and nothing else, and return it."""
    text = read(page)
    press(page, "c")
    page.get_by_role("radiogroup", name="Sentiment about staff").get_by_label("negative").click()
    press(page, "Enter")
    return text


def test_teach_check_kill_restart_and_apply(chromium, tmp_path):
    (tmp_path / "tiny.toml").write_text(f'embedders = ["{JOBS / "tiny-bert"}"]')
    out = shutil.copytree(JOBS / "6b934d4/labels", tmp_path / "out")
    # Finding the themes again is slow, and test_review.py does it.
    (out / "themes.parquet").unlink()
    record = json.loads((out / "run.json").read_text())
    del record["themes"]
    (out / "run.json").write_text(json.dumps(record))
    before = pcct_ray.results(out).segments()
    port = free_port()
    errors = []
    with loopback_browser(chromium) as browser:
        context = browser.new_context()
        context.on("weberror", lambda error: errors.append(error.error))
        page = context.new_page()
        with reviewing(tmp_path, port) as (server, first_address):
            page.goto(first_address)
            first = read(page)
            assert listed(page) == NAMES
            press(page, "c", "3", "Enter")
            assert read(page) != first
            press(page, "u")
            assert (read(page), applied(page)) == (first, ["price"])
            expect(page.locator("#taught")).to_have_text("0 taught")

            page.get_by_role("searchbox").fill("wine")
            press(page, "Enter")
            assert "wine" in read(page) and "staff" not in applied(page)
            assert page.locator("#text mark").count() > 0
            taught = [blame_staff(page) for _ in range(4)]
            read(page)

            second_tab = context.new_page()
            second_tab.goto(page.url)
            taught.append(blame_staff(second_tab))
            second_tab.click("#check")
            expect(second_tab.locator("#task")).to_contain_text("whole record")
            checked = blame_staff(second_tab)
            expect(second_tab.locator("#halve")).to_contain_text("From 1 checked record")
            second_tab.close()

            assert blame_staff(page) == taught[-1]  # The first tab still showed it, and it counts once.
            read(page)
            server.kill()
            server.wait()
            taught.append(blame_staff(page))
            expect(page.get_by_role("alert")).to_contain_text("not saved. The server does not answer")

        with reviewing(tmp_path, port) as (server, address):
            assert address != first_address
            page.goto(address)
            expect(page.get_by_role("alert")).to_be_hidden()
            expect(page.locator("#taught")).to_have_text("5 taught")
            expect(page.locator("#checked")).to_have_text("1 checked")
            assert (read(page), applied(page)) == (taught[-1], ["staff"])
            press(page, "Enter")
            expect(page.locator("#taught")).to_have_text("6 taught")

            page.click("#apply")
            expect(page.get_by_role("log")).to_contain_text("Training the student", timeout=300_000)
            taught.append(blame_staff(page))
            expect(page.locator("#apply-status")).not_to_contain_text("Applying.", timeout=300_000)
            expect(page.get_by_text("The model learned 6 answers")).to_be_in_viewport()
            expect(page.locator("#apply-status")).to_have_text("Applied. You have said more since.")

            with context.expect_page() as opened:
                page.get_by_role("link", name="Open the new report").click()
            report = opened.value
            report.select_option("#filters [name=category]", "staff")
            report.fill("#search", "wine")
            expect(report.locator("#found .negative", has_text="wine").first).to_be_visible()
            server.terminate()
            finished(server)

    assert errors == []
    answers = PersonsAnswers(open_finished_run(out).folder, NAMES)
    stored = {answer.text: answer.labels for answer in answers.feedback().answers}
    assert stored == {text: {"staff": "negative"} for text in taught}
    assert [answer.text for answer in answers.checked()] == [checked]
    after = pcct_ray.results(out).segments()
    was_applied = before["text"].isin(taught[:6])
    assert set(after[was_applied]["category"]) == {"staff"} != set(before[was_applied]["category"])
