"""The review's server and its page, in real Chromium, against a review that is kept in memory."""

import errno
import http.client
import json
import os
import re
import signal
import socket
import sys
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from finished import HOSTILE, label_row, labelled
from playwright.sync_api import expect
from processes import finished, started
from review_page import applied, listed, loopback_browser, press

from pcct_ray.cli.main import main
from pcct_ray.errors import PcctError
from pcct_ray.report.review.interface import ApplyState, Card, CategoryState, Measure, ReviewState, Suggestion
from pcct_ray.report.review.server import make_server, serve

TOKEN = "the-token"
FOUR = ["food", "staff", "price", "parking"]
HUNDRED = [*FOUR, *(f"topic {number}" for number in range(94)), "Café", "__proto__"]
TEXTS = ["The soup was cold.", "The waiter was rude.", "It cost too much.", "We found a space."]
TABLET = {"viewport": {"width": 820, "height": 1180}, "has_touch": True, "is_mobile": True}
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
CHANGES = {
    "/api/answer": {"queue": "teach", "key": "0", "labels": {}},
    "/api/skip": {"queue": "teach", "key": "0"},
    "/api/undo": {"answer_id": "teach 0"},
    "/api/describe": {"category": "food", "description": "meals"},
    "/api/rename": {"old": "meals", "new": "food"},
    "/api/apply": {},
}


class MemoryReview:
    """The model gives the text at each index the category at that index, and finds the last category next likeliest."""

    def __init__(self, names=FOUR, texts=TEXTS, closed=False):
        self.descriptions = dict.fromkeys(names, "")
        self.texts = texts
        self.closed = closed
        self.title = "out/mine"
        self.context = ("We came at noon.", "Never again.")
        self.evidence = [(4, 8)]
        self.answers = {}
        self.lost_names = {}
        self.renamed = []
        self.apply = ApplyState(status="idle", lines=[])
        self.report = b"<p>The report"
        self.error = None
        self.disk_is_ready = threading.Event()
        self.disk_is_ready.set()

    def state(self):
        checked = self._count("check")
        precision = Measure(count=40, rate=0.8, low=0.65, high=0.9) if checked else None
        recall = Measure(count=64, rate=0.5, low=0.38, high=0.62) if checked else None
        categories = []
        for name, description in self.descriptions.items():
            categories.append(
                CategoryState(name=name, description=description, taught=0, precision=None, recall=recall)
            )
        return ReviewState(
            title=self.title,
            categories=categories,
            closed=self.closed,
            taught=self._count("teach"),
            checked=checked,
            has_unapplied=bool(self.answers),
            precision=precision,
            recall=recall,
            checks_to_halve=1200 if checked else None,
            lost_names=self.lost_names,
            apply=self.apply,
        )

    def next_card(self, queue, category=None, search=None):
        for index, text in enumerate(self.texts):
            is_wanted = (search or "") in text and category in (None, list(self.descriptions)[index])
            if (is_wanted or queue == "check") and f"{queue} {index}" not in self.answers:
                return self._card(queue, index, {list(self.descriptions)[index]: "negative"})
        return None

    def answer(self, queue, key, labels):
        self.disk_is_ready.wait()
        if self.error:
            raise self.error
        assert f"{queue} {key}" not in self.answers
        self.answers[f"{queue} {key}"] = labels
        return f"{queue} {key}"

    def undo(self, answer_id):
        if answer_id not in self.answers:
            raise PcctError("That answer has already been taken back.")
        queue, index = answer_id.split()
        return self._card(queue, int(index), self.answers.pop(answer_id) or {})

    def describe(self, category, description):
        self.descriptions[category] = description

    def rename(self, old, new):
        self.renamed.append((old, new))
        self.lost_names = {}

    def start_apply(self):
        self.apply = ApplyState(status="running", lines=["Training the student"])

    def report_page(self):
        return self.report

    def _count(self, queue):
        return sum(key.startswith(queue) and labels is not None for key, labels in list(self.answers.items()))

    def _card(self, queue, index, labels):
        suggestions = []
        for name in dict.fromkeys([*labels, *reversed(self.descriptions)]):
            sentiment = labels.get(name, "positive")
            suggestion = Suggestion(category=name, applies=name in labels, sentiment=sentiment, evidence=self.evidence)
            suggestions.append(suggestion)
        before, after = self.context if queue == "teach" else ("", "")
        place = {"queue": queue, "key": str(index), "source": self.title, "row": index + 2}
        return Card(**place, before=before, text=self.texts[index], after=after, suggestions=suggestions)


@contextmanager
def serving(review, port=0, token=TOKEN):
    server = make_server(review, token)
    with socket.create_server(("127.0.0.1", port)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        port = listener.getsockname()[1]
        thread.start()
        try:
            yield port
        finally:
            server.should_exit = True
            thread.join()


def ask(port, path, body=None, **changed):
    """Send what the page would, but for the changed headers, of which None leaves one out."""
    headers = {"Authorization": f"Bearer {TOKEN}", "Host": f"127.0.0.1:{port}", "Content-Type": "application/json"}
    if body is not None:
        headers["Origin"] = f"http://127.0.0.1:{port}"
    if isinstance(body, dict):
        body = json.dumps(body)
    headers = {name: value for name, value in (headers | changed).items() if value is not None}
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request("GET" if body is None else "POST", path, body, headers)
    response = connection.getresponse()
    response.text = response.read().decode()
    connection.close()
    return response


@pytest.fixture
def review():
    return MemoryReview()


@pytest.fixture
def port(review):
    with serving(review) as port:
        yield port


@pytest.fixture(scope="module")
def browser(chromium):
    with loopback_browser(chromium) as browser:
        yield browser


@pytest.fixture
def show(browser):
    """Opens the page, and checks that it fits, asks only its server, breaks no policy and runs no text of a user's."""
    opened, problems = [], []

    def open_page(port, view="", token=TOKEN, **screen):
        page = browser.new_context(**screen).new_page()
        root = f"http://127.0.0.1:{port}/"
        page.on("request", lambda request: request.url.startswith(root) or problems.append(request.url))
        page.on("console", lambda message: "Failed to load" in message.text or problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error.message))
        page.clock.install(time=0)
        page.goto(f"{root}#token={token}{view}")
        opened.append((page, page.viewport_size["width"]))
        return page

    yield open_page
    for page, width in opened:
        assert page.title() != "run"
        assert page.locator("main script, img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.context.close()
    assert problems == []


def read(page, text):
    """Wait for a text, and let the time pass in which the page takes no answer to it."""
    expect(page.locator("#text")).to_have_text(text)
    expect(page.locator("#text")).to_be_visible()
    page.clock.run_for(500)
    expect(page.locator("#accept")).to_be_enabled()


@pytest.mark.parametrize("wrong", [None, "", "Bearer", "Bearer the-toke", "Bearer the-tokens", "Bearer é"])
def test_no_data_comes_or_goes_without_the_token(review, port, wrong):
    for path in ["/api/state", "/api/card?queue=teach", "/api/report-address", "/report.html", "/%61pi/state"]:
        assert ask(port, path, Authorization=wrong, Cookie=f"token={TOKEN}").status == 401
    for path, body in CHANGES.items():
        assert ask(port, f"{path}?token={TOKEN}", body, Authorization=wrong).status == 401
    assert review.state() == MemoryReview().state()
    assert ask(port, "/", Authorization=wrong).status == 200


def test_only_a_local_host_and_its_own_origin_are_served(review, port):
    for host in ["reviews.invalid", "localhost.invalid", "127.0.0.1.invalid:80", "localhost:80@a.invalid", ""]:
        assert ask(port, "/", Host=host).status == 403
        assert ask(port, "/api/apply", {}, Host=host, Origin=f"http://{host}").status == 403
    for origin in ["null", "http://reviews.invalid", f"http://127.0.0.1:{port + 1}", f"http://localhost:{port}", ""]:
        assert ask(port, "/api/state", Origin=origin).status == 403
        assert ask(port, "/api/apply", {}, Origin=origin).status == 403
    for path, body in CHANGES.items():
        assert ask(port, path, body, Origin=None).status == 403
    assert review.state() == MemoryReview().state()

    assert ask(port, "/api/apply", {}, Host="localhost:9000", Origin="http://localhost:9000").status == 200
    assert review.apply.status == "running"


def test_every_reply_has_the_headers_and_nothing_else_is_served(review, port):
    review.error = RuntimeError("a secret")
    fault = ask(port, "/api/skip", CHANGES["/api/skip"])
    assert fault.status == 500
    assert "secret" not in fault.text
    missing = [ask(port, path) for path in ["/docs", "/redoc", "/openapi.json", "/../guard.py", "/base.html"]]
    assert {response.status for response in missing} == {404}
    for response in [fault, *missing, ask(port, "/"), ask(port, "/api/state"), ask(port, "/", Host="a.invalid")]:
        policy = response.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        assert response.headers["Cache-Control"] == "no-store"
        assert response.headers["Referrer-Policy"] == "no-referrer"
        assert response.headers["X-Content-Type-Options"] == "nosniff"
        assert "Set-Cookie" not in response.headers


def test_a_large_or_malformed_request_changes_nothing(review, port):
    answer = CHANGES["/api/answer"]
    large = json.dumps(answer | {"key": "0" * 250_000})
    assert ask(port, "/api/answer", large).status == 413
    assert ask(port, "/api/answer", iter([large.encode()])).status == 413  # In chunks, with no length.
    for change in [{"queue": "other"}, {"labels": {"food": "angry"}}, {"labels": None}, {"key": "\ud800"}]:
        assert ask(port, "/api/answer", answer | change).status == 422
    assert ask(port, "/api/answer", "{").status == 422
    for description in ["a" * 301, "\ud800"]:
        assert ask(port, "/api/describe", {"category": "food", "description": description}).status == 422
    assert review.state() == MemoryReview().state()


def test_a_port_that_cannot_be_used_is_the_users_mistake(review, port):
    handler = signal.getsignal(signal.SIGINT)
    for unusable in [port, 65536, -1]:
        with pytest.raises(PcctError, match=f"{unusable}.*--port"):
            serve(review, unusable, pytest.fail)
    assert signal.getsignal(signal.SIGINT) is handler


def test_the_server_listens_on_loopback_with_a_fresh_token_and_ends_on_a_signal():
    program = (
        f"import sys; sys.path[:0] = {[str(folder) for folder in Path(__file__).parents[:2]]}; "
        "from test_review_server import MemoryReview, serve; "
        "serve(MemoryReview(), 0, lambda address: print(address, flush=True)); print('returned')"
    )
    tokens = set()
    for number in [signal.SIGINT, signal.SIGTERM]:
        with started(sys.executable, "-c", program) as process:
            address = urlsplit(process.stdout.readline().strip())
            token = address.fragment.removeprefix("token=")
            tokens.add(token)
            listening = [found.laddr for found in process.net_connections() if found.status == psutil.CONN_LISTEN]
            assert listening == [("127.0.0.1", address.port)]
            card = ask(address.port, "/api/card?queue=teach&search=waiter", Authorization=f"Bearer {token}")
            assert TEXTS[1] in card.text
            process.send_signal(number)
            assert finished(process) == "returned\n"
    assert len(tokens) == 2


def test_keys_accept_toggle_cycle_clear_skip_and_undo(review, port, show):
    page = show(port)
    read(page, TEXTS[0])
    assert page.inner_text("#passage") == "We came at noon. The soup was cold. Never again."
    assert page.locator("mark").all_inner_texts() == ["soup"]
    press(page, "Control+2", "Enter")
    read(page, TEXTS[1])
    assert listed(page) == FOUR
    expect(page.locator("#finder")).to_be_hidden()
    press(page, "2", "3", "4", "Shift+4", "Shift+1", "Shift+1", "9", "Enter")
    read(page, TEXTS[2])
    press(page, "c")
    assert page.locator("mark").count() == 0
    press(page, "Enter")
    read(page, TEXTS[3])
    press(page, "s")
    expect(page.locator("#empty")).to_contain_text("answered or skipped every text")
    changed = {"food": "neutral", "price": "positive", "parking": "negative"}
    assert review.answers == {"teach 0": {"food": "negative"}, "teach 1": changed, "teach 2": {}, "teach 3": None}
    expect(page.locator("#taught")).to_have_text("3 taught")

    for text in [TEXTS[3], TEXTS[2], TEXTS[1]]:
        press(page, "u")
        read(page, text)
    assert list(review.answers) == ["teach 0"]
    assert applied(page) == list(changed)
    press(page, "Enter")
    read(page, TEXTS[2])
    assert applied(page) == []  # The person's labels, and not the model's.

    del review.answers["teach 1"]
    press(page, "u")
    expect(page.get_by_role("alert")).to_contain_text("already been taken back")
    press(page, "u")
    read(page, TEXTS[0])
    expect(page.locator("#undo")).to_be_disabled()


def test_a_held_or_doubled_key_answers_no_unseen_text(review, port, show):
    page = show(port)
    read(page, TEXTS[0])
    page.clock.pause_at(3600)
    review.disk_is_ready.clear()
    press(page, "Enter", "Enter", "s", "2")
    expect(page.locator("#status")).to_have_text("Saving…")
    assert page.inner_text("#text") == TEXTS[0]
    assert applied(page) == ["food"]
    review.disk_is_ready.set()

    expect(page.locator("#text")).to_have_text(TEXTS[1])
    press(page, "Enter", "s")
    page.locator("#accept").click(force=True)
    read(page, TEXTS[1])
    page.keyboard.down("Enter")
    read(page, TEXTS[2])
    page.keyboard.down("Enter")
    page.locator("#accept").focus()
    page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    press(page, "c", "Enter")
    read(page, TEXTS[3])
    assert review.answers == {"teach 0": {"food": "negative"}, "teach 1": {"staff": "negative"}, "teach 2": {}}


def test_an_answer_that_is_not_saved_keeps_its_card(review, show):
    with ExitStack() as first_server:
        port = first_server.enter_context(serving(review))
        page = show(port)
        read(page, TEXTS[0])
        press(page, "2")
        for review.error, words in [
            (OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), "The disk is full"),
            (PermissionError("Permission denied"), "Permission denied. Check the folder"),
            (PcctError(HOSTILE), HOSTILE),
            (RuntimeError(), "The server met a fault"),
        ]:
            press(page, "Enter")
            expect(page.get_by_role("alert")).to_contain_text(f"Your answer was not saved. {words}")
    review.error = None
    press(page, "Enter")
    expect(page.get_by_role("alert")).to_contain_text("not saved. The server does not answer. Run pcct review again")

    with serving(review, port, "another"):
        press(page, "Enter")
        expect(page.get_by_role("alert")).to_contain_text("not saved. This address has no valid token")
        page.goto(f"http://127.0.0.1:{port}/#token=another")
        expect(page.get_by_role("alert")).to_be_hidden()
        read(page, TEXTS[0])
        page.route("**/api/card?*", lambda route: route.abort(), times=1)
        press(page, "Enter")
        expect(page.get_by_role("alert")).to_contain_text("Your answer was saved, but the next text")
        expect(page.locator("#card")).to_be_hidden()
        page.get_by_role("button", name="Try again").click()
        read(page, TEXTS[1])
    assert review.answers == {"teach 0": {"food": "negative", "staff": "positive"}}


def test_a_page_with_a_wrong_token_says_what_to_do(port, show):
    page = show(port, token="wrong")
    expect(page.get_by_role("alert")).to_contain_text("Open the whole address that pcct review printed")
    expect(page.locator("#review")).to_be_hidden()


@pytest.mark.parametrize("review", [MemoryReview(HUNDRED)])
def test_a_hundred_categories_list_the_likeliest_and_find_the_rest(review, port, show):
    review.descriptions["topic 7"] = "Refunds and vouchers"
    page = show(port)
    read(page, TEXTS[0])
    assert listed(page) == ["food", "__proto__", "Café", "topic 93", "topic 92", "topic 91"]
    press(page, "2")
    for typed, keys in [("voucher", []), ("topic 1", ["ArrowDown"]), ("PRÏCE", [])]:
        press(page, "f")
        page.keyboard.type(typed)
        press(page, *keys, "Enter")
    press(page, "f", "s", "u", "c", "Enter")
    expect(page.locator("#matches")).to_contain_text("No other category")
    press(page, "Escape", "Shift+7", "Enter")
    read(page, TEXTS[1])
    found = {"topic 7": "negative", "topic 18": "positive", "price": "positive"}
    assert review.answers == {"teach 0": {"food": "negative", "__proto__": "positive", **found}}


@pytest.mark.parametrize("review", [MemoryReview(closed=True)])
def test_a_closed_job_is_taught_exactly_one_category_and_checked_with_any(review, port, show):
    page = show(port)
    read(page, TEXTS[0])
    press(page, "2", "3", "3", "c", "Enter")
    read(page, TEXTS[1])
    press(page, "s")
    read(page, TEXTS[2])
    press(page, "u")
    read(page, TEXTS[1])
    press(page, "Enter")
    expect(page.locator("#status")).to_contain_text("Choose one category")
    page.click("#check")
    read(page, TEXTS[0])
    press(page, "2", "Shift+2", "Enter")
    read(page, TEXTS[1])
    assert review.answers == {"teach 0": {"price": "positive"}, "check 0": {"food": "negative", "staff": "mixed"}}

    rows = page.locator("#measure-rows tr")
    expect(rows.first).to_have_text(re.compile("All categories80% 65.90%, of 4050% 38.62%, of 64"))
    expect(rows.last).to_contain_text("parkingnone yet50%")
    expect(page.locator("#halve")).to_have_text("From 1 checked record. About 1,200 more would halve the intervals.")
    page.reload()
    expect(page.locator("#check")).to_have_attribute("aria-pressed", "true")
    read(page, TEXTS[1])


def test_a_category_a_search_and_a_description(review, port, show):
    page = show(port, "&category=gone")
    read(page, TEXTS[0])
    page.get_by_label("Category", exact=True).select_option("price")
    read(page, TEXTS[2])
    page.get_by_label("What it means to you").press_sequentially("costs 1\nsums")
    page.get_by_role("button", name="Save the description").click()
    expect(page.locator("#described")).to_have_text("Saved.")
    assert review.descriptions["price"] == "costs 1\nsums"
    assert applied(page) == ["price"]

    page.get_by_role("searchbox").fill("a&b #1")
    press(page, "Enter")
    expect(page.locator("#empty")).to_contain_text("a&b #1")
    page.get_by_role("searchbox").fill("much")
    press(page, "Enter")
    read(page, TEXTS[2])
    page.reload()
    read(page, TEXTS[2])
    expect(page.get_by_role("searchbox")).to_have_value("much")
    expect(page.get_by_label("What it means to you")).to_have_value("costs 1\nsums")
    page.get_by_role("button", name="Show all texts").click()
    read(page, TEXTS[0])
    assert review.answers == {}


def test_hostile_and_long_texts_stay_text_and_evidence_counts_code_points(show):
    text = f"שלום 😀😀 cold {HOSTILE} {'x' * 300}"
    review = MemoryReview([HOSTILE, "y" * 200, "constructor"], [text])
    review.title = HOSTILE
    review.descriptions[HOSTILE] = HOSTILE
    review.context = ("שלום " * 500, HOSTILE * 20)
    review.evidence = [(8, 12), (10, 20)]
    review.lost_names = {HOSTILE: 3}
    review.apply = ApplyState(status="failed", lines=[HOSTILE])
    with serving(review) as port:
        page = show(port, bypass_csp=True, **PHONE)
        read(page, text)
        assert "".join(page.locator("mark").all_inner_texts()) == "cold <script"
        expect(page.locator("mark").first).to_be_in_viewport()
        assert page.locator("#passage p:dir(rtl)").count() == 1
        assert listed(page)[0] == page.inner_text("#title") == page.inner_text("#apply-lines") == HOSTILE
        expect(page.locator("#apply-status")).to_contain_text("Applying failed")

        page.get_by_label("in 3 answers, is now").select_option("constructor")
        page.locator("#lost button").tap()
        expect(page.locator("#lost")).to_be_hidden()
        assert review.renamed == [(HOSTILE, "constructor")]


@pytest.mark.parametrize("screen", [TABLET, PHONE], ids=["tablet", "phone"])
def test_touch_does_what_the_keys_do(show, screen):
    review = MemoryReview(HUNDRED)
    with serving(review) as port:
        page = show(port, "&mode=check", **screen)
        read(page, TEXTS[0])
        expect(page.locator("#accept")).to_be_in_viewport(ratio=1)
        for target in page.locator("#labels label, #actions button, #modes button, #find").all():
            box = target.bounding_box()
            assert min(box["width"], box["height"]) >= 44
        page.get_by_text("food", exact=True).first.tap()
        page.get_by_role("radiogroup", name="Sentiment about Café").get_by_label("mixed").tap()
        page.get_by_label("Find another category").tap()
        page.get_by_role("option", name="topic 50").tap()
        page.get_by_role("button", name="Accept").tap()
        read(page, TEXTS[1])
        page.get_by_role("button", name="Skip").tap()
        read(page, TEXTS[2])
        page.get_by_role("button", name="Undo").tap()
        read(page, TEXTS[1])
    assert review.answers == {"check 0": {"Café": "mixed", "topic 50": "positive"}}


def test_applying_shows_progress_and_the_report_opens_without_the_token(review, port, show, tmp_path):
    rows = [label_row(2, HOSTILE, {"food": "negative"}), label_row(3, "No space.", {"parking": "negative"})]
    assert main(["report", labelled(tmp_path, rows)]) == 0
    review.report = (tmp_path / "report.html").read_bytes()
    page = show(port)
    read(page, TEXTS[0])
    expect(page.locator("#apply")).to_be_disabled()
    press(page, "Enter")
    read(page, TEXTS[1])
    page.click("#apply")
    expect(page.get_by_role("log")).to_have_text("Training the student")
    expect(page.locator("#apply")).to_be_disabled()
    press(page, "Enter")
    read(page, TEXTS[2])
    expect(page.locator("#taught")).to_have_text("2 taught")
    review.apply = ApplyState(status="done", lines=["Training the student", "12 labels changed."])
    expect(page.get_by_role("log")).to_contain_text("12 labels changed.")

    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Open the new report").click()
    report = opened.value
    expect(report.locator("#found li")).to_have_count(2)
    assert report.evaluate("[origin, opener, document.referrer]") == ["null", None, ""]
    assert report.evaluate("fetch('/api/state').then(() => 'read', () => 'blocked')") == "blocked"
    address = urlsplit(report.url)
    assert TOKEN not in report.url
    assert ask(port, "/api/state", Authorization=f"Bearer {address.query.removeprefix('key=')}").status == 401
    assert ask(port, f"/api/state?{address.query}", Authorization=None).status == 401

    report.fill("#search", "space")
    expect(report).to_have_url(re.compile("#search=space"))
    report.reload()
    expect(report.locator("#found li")).to_have_count(1)
    with report.expect_download() as download:
        report.click("#download")
    assert "No space." in download.value.path().read_text()
    report.go_back()
    expect(report.locator("#found li")).to_have_count(2)
    assert report.title() != "run"
