"""Asking a server that misbehaves."""

import sys
import threading
import time
import traceback
from collections import Counter
from email.utils import formatdate

import numpy as np
import pytest
from processes import free_port
from scripted_server import KEY, Response, completion, error, serving

from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.teachers.interface import EmbeddedTexts
from pcct_ray.aspects.teachers.served import ServedTeacher
from pcct_ray.corpus.labels.categories import Category
from pcct_ray.errors import PcctError
from pcct_ray.models.endpoint.client import _retry_after
from pcct_ray.models.endpoint.endpoint import Endpoint
from pcct_ray.models.endpoint.messages import Prompt, object_schema
from pcct_ray.pipelines.job import open_endpoint
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr("pcct_ray.models.endpoint.endpoint._MIN_BACKOFF_SECONDS", 0.001)


def endpoint(url, **settings):
    return Endpoint(Settings.build({"teacher_url": url, "teacher": "big", **settings}), Progress())


def prompts(count):
    return [Prompt("Repeat it.", str(number), object_schema(said={"type": "string"})) for number in range(count)]


def echo(request):
    return completion({"sentiment": "positive"} if request.is_check else {"said": request.text})


def echoes(count):
    return [{"said": str(number)} for number in range(count)]


def slowly(request):
    time.sleep(1.5)
    return echo(request)


FAULTS = {
    "refusal": (lambda _: completion(None, refusal="I cannot"), "refused"),
    "filter": (lambda _: completion({"said": "x"}, "content_filter"), "refused"),
    "cut off": (lambda _: completion({"said": "x"}, "length"), "cut off"),
    "prose": (lambda _: completion("Certainly!"), "not the JSON that was asked for"),
    "other JSON": (lambda _: completion({"said": 1}), "not the JSON that was asked for"),
    "torn body": (lambda _: Response('{"choi'), "not a chat completion"),
    "no choices": (lambda _: Response({"choices": []}), "not a chat completion"),
    "timeout": (slowly, "timed out"),
    "500": (lambda _: error(500), "HTTP 500: no"),
    "429": (lambda _: error(429), "HTTP 429: no"),
}


@pytest.mark.parametrize("kind", FAULTS)
def test_a_fault_is_retried_and_then_counted_and_is_never_an_answer(kind):
    fault, name = FAULTS[kind]
    seen = Counter()

    def respond(request):
        seen[request.text] += 1
        fails = request.text == "2" or (request.text == "1" and seen["1"] == 1)
        return fault(request) if fails else echo(request)

    with serving(respond) as server:
        teacher = endpoint(server.url, teacher_timeout=1.0)
        teacher.check()
        assert teacher.ask(prompts(3)) == [*echoes(2), None]
    assert seen["2"] >= 3
    teacher.warn_of_unanswered()
    assert f"1 texts (1: {name})" in teacher.progress.warnings[0]
    assert teacher.ledger.totals()["requests"] == (3 if kind in ("500", "429") else 7)


def test_json_is_found_after_thoughts_and_in_a_fence():
    with serving(lambda _: completion('<think>{"said": "no"}?</think>```json\n{"said": "0"}\n```')) as server:
        assert endpoint(server.url).ask(prompts(1)) == echoes(1)


def test_many_failures_stop_the_job_and_the_same_command_carries_on(tmp_path):
    with serving(lambda request: echo(request) if int(request.text) < 20 else completion("Hello")) as server:
        first = endpoint(server.url, teacher_concurrency=1)
        first.ledger.keep_in(Location.parse(tmp_path))
        with pytest.raises(PcctError, match="10: not the JSON that was asked for"):
            first.ask(prompts(500))
        assert len(server.requests) < 100
        server.respond, server.requests = echo, []
        second = endpoint(server.url)
        second.ledger.keep_in(Location.parse(tmp_path))
        assert second.ask(prompts(60))[40:] == echoes(60)[40:]
    assert min(int(request.text) for request in server.requests) >= 30


def test_the_budget_caps_the_paid_requests_of_all_runs_together(tmp_path):
    def respond(request):
        return completion("Hello") if request.text == "0" else echo(request)

    with serving(respond) as server:
        for count in (5, 50):
            teacher = endpoint(server.url, teacher_budget=20)
            teacher.ledger.keep_in(Location.parse(tmp_path))
            answers = teacher.ask(prompts(count))
    assert len(server.requests) == 20
    assert sum(answer is not None for answer in answers) == 17
    assert teacher.ledger.totals()["prompt_tokens"] == 2000


def test_a_cache_spares_every_request_unless_the_model_differs(tmp_path):
    with serving(echo) as server:
        for model in ("big", "big", "bigger"):
            teacher = endpoint(server.url, teacher=model, cache=str(tmp_path))
            teacher.check()
            assert teacher.ask(prompts(4) * 2) == echoes(4) * 2
    assert Counter(request.body["model"] for request in server.requests) == {"big": 5, "bigger": 5}


def test_replies_keep_the_names_that_earlier_jobs_stored_them_under(tmp_path, monkeypatch):
    teacher = endpoint("http://127.0.0.1:1/v1")
    monkeypatch.setattr("pcct_ray.models.endpoint.client.ChatClient.send", None)
    stored = '{"answer": {"said": "0"}, "fault": null, "prompt_tokens": 100, "completion_tokens": 7}'
    (tmp_path / "027d9b00090a6ad3636e14c2ae43ec49-0123abcd.reply").write_text(stored)
    teacher.ledger.keep_in(Location.parse(tmp_path))
    assert teacher.ask(prompts(1)) == echoes(1)
    assert teacher.ledger.totals() == {"requests": 1, "prompt_tokens": 100, "completion_tokens": 7, "bad_replies": {}}


def test_requests_run_together_up_to_the_limit():
    together, lock, active = threading.Barrier(3, timeout=30), threading.Lock(), Counter()

    def respond(request):
        with lock:
            active["now"] += 1
            active["most"] = max(active["most"], active["now"])
        together.wait()
        with lock:
            active["now"] -= 1
        return echo(request)

    with serving(respond) as server:
        assert endpoint(server.url, teacher_concurrency=3).ask(prompts(12)) == echoes(12)
    assert active["most"] == 3


def test_retry_after_is_honoured():
    with serving(lambda request: echo(request) if server.requests[1:] else error(429, retry_after=1)) as server:
        assert endpoint(server.url).ask(prompts(1)) == echoes(1)
    assert server.requests[1].time - server.requests[0].time >= 1
    assert _retry_after({"retry-after": formatdate(time.time() + 100, usegmt=True)}) == pytest.approx(100, abs=20)


def test_fields_that_a_reasoning_model_refuses_are_left_out():
    def respond(request):
        if "max_tokens" in request.body:
            return error(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
        if "temperature" in request.body:
            return error(400, "'temperature' does not support 0.")
        return echo(request) if request.body["max_completion_tokens"] > 1000 else completion("", "length")

    with serving(respond) as server:
        assert endpoint(server.url, teacher_options={"reasoning_effort": "low"}).ask(prompts(1)) == echoes(1)
    assert server.requests[0].body["temperature"] == 0
    assert {(request.key, request.body["reasoning_effort"]) for request in server.requests} == {(KEY, "low")}


@pytest.mark.parametrize("headers", [{}, {"retry_after": 0}])
def test_a_rate_limit_is_waited_out_from_the_first_request_on(headers):
    with serving(lambda request: echo(request) if server.requests[9:] else error(429, **headers)) as server:
        teacher = endpoint(server.url)
        teacher.check()
    assert (len(server.requests), teacher.ledger.totals()["requests"]) == (10, 1)


def test_an_error_that_says_the_output_was_cut_off_raises_the_limit():
    said = "Could not finish the message because max_tokens or model output limit was reached."
    with serving(lambda request: echo(request) if request.body["max_tokens"] > 400 else error(400, said)) as server:
        teacher = endpoint(server.url, teacher_concurrency=1)
        assert teacher.ask(prompts(3)) == echoes(3)
    assert teacher.ledger.totals()["bad_replies"] == {"cut off": 1}


@pytest.mark.parametrize(
    "said",
    [
        "This model's maximum context length is 2048 tokens. However, you requested 3100 tokens.",
        "'max_tokens' or 'max_completion_tokens' is too large: 3000.",
    ],
)
def test_one_cut_off_does_not_break_a_server_with_a_small_context(said):
    def respond(request):
        if request.body.get("max_tokens", 0) > 2000 or request.text == "3":
            return error(400, said)
        return echo(request) if server.requests[1:] else completion("", "length")

    with serving(respond) as server:
        assert endpoint(server.url, teacher_concurrency=1).ask(prompts(4)) == [*echoes(3), None]


@pytest.mark.parametrize(
    ("status", "said"),
    [
        (400, "System role not supported"),
        (400, "Unsupported value: 'messages[0].role' does not support 'system' with this model."),
        (400, "Conversation roles must alternate user/assistant/user/assistant/..."),
        (500, "Only user, assistant and tool roles are supported, got system."),
    ],
)
def test_a_model_without_a_system_role_gets_one_message(status, said):
    def respond(request):
        if len(request.body["messages"]) > 1:
            return error(status, said)
        return completion({"said": request.text.splitlines()[-1]})

    with serving(respond) as server:
        assert endpoint(server.url, teacher_concurrency=1).ask(prompts(3)) == echoes(3)
    assert len(server.requests) == 4
    assert server.requests[-1].text.startswith("Repeat it.")


def test_a_server_that_takes_no_schema_is_asked_without_one():
    def respond(request):
        refuses = "response_format" in request.body
        return error(400, "This response_format type is unavailable now") if refuses else completion({"said": "0"})

    with serving(respond) as server:
        assert endpoint(server.url).ask(prompts(1)) == echoes(1)


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions"])
def test_an_address_keeps_its_query(ending):
    with serving(echo) as server:
        endpoint(f"{server.url}{ending}?api-version=2024-10-21").check()
    [request] = server.requests
    assert (request.path, request.headers["api-key"]) == ("/v1/chat/completions?api-version=2024-10-21", KEY)


@pytest.mark.parametrize(("no_mask", "sent"), [(False, "[email], [phone]"), (True, "a@example.com, 212-555-0147")])
def test_private_details_are_not_sent(no_mask, sent):
    prompt = Prompt("Compare a@example.com, 212-555-0147", "a@example.com, 212-555-0147", prompts(1)[0].schema)
    with serving(echo) as server:
        settings = Settings.build({"teacher_url": server.url, "teacher": "big"})
        assert open_endpoint(settings, Progress(), no_mask=no_mask).ask([prompt]) == [{"said": sent}]
    assert server.requests[-1].body["messages"][0]["content"].startswith(f"Compare {sent}\n")


def test_a_name_with_a_quote_is_offered_without_one_and_still_gets_its_answers():
    categories = [Category('13" screen'), Category("13” screen"), Category("a\\b")]

    def respond(request):
        schema = request.body["response_format"]["json_schema"]["schema"]
        names = schema["properties"]["categories"]["items"]["properties"]["name"]["enum"]
        if set('"\\') & set("".join(names)):
            return error(400, "Invalid schema")
        found = {"name": names[int(request.text)], "sentiment": "negative"}
        return completion({"categories": [found], "sentiment": "negative"})

    texts = EmbeddedTexts(np.array(["0", "1", "2"]), np.zeros((3, 1)), np.zeros((3, 3)))
    with serving(respond) as server:
        answers = ServedTeacher(categories, "", endpoint(server.url)).ask(texts)
    assert answers.applies.tolist() == np.eye(3).tolist()


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (error(401, f"Incorrect key {KEY[:8]}"), "refuses the key in OPENAI_API_KEY"),
        (error(404, "no such model"), "has no model big"),
        (error(400, f"bad model for {KEY}"), "HTTP 400: bad model for"),
        (error(429, code="insufficient_quota"), "no credit"),
        (error(429, code="credit_balance_exhausted", kind="insufficient_quota"), "no credit"),
        (error(429, kind="insufficient_quota"), "no credit"),
        (error(429, code="project_spend_limit_exceeded"), "no credit"),
        (error(400, code="billing_hard_limit_reached"), "no credit"),
        (error(429, retry_after=7200), "120 minutes"),
        (error(503, f"down for {KEY}"), "HTTP 503"),
        (Response("<html>", headers={"Content-Type": "text/html"}), "does not answer as a chat server"),
    ],
)
def test_a_wrong_server_is_named_without_the_key(response, cause):
    with serving(lambda _: response) as server, pytest.raises(PcctError, match=cause) as raised:
        endpoint(server.url).check()
    assert KEY[:8] not in "".join(traceback.format_exception(raised.value))


def test_nothing_listening():
    with pytest.raises(PcctError, match=r"no connection.*--teacher-url"):
        endpoint(f"http://127.0.0.1:{free_port()}/v1").check()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"teacher_url": "localhost:8000", "teacher": "big"}, "such as http://"),
        ({"teacher_url": "http://me:secret@127.0.0.1/v1", "teacher": "big"}, r"\*\*\*@.*no password"),
        ({"teacher_url": "http://127.0.0.1/v1"}, "Give it as --teacher"),
        ({"teacher_url": "http://127.0.0.1/v1", "teacher": "big", "preset": "paper"}, "has no teacher"),
    ],
)
def test_a_mistaken_setting_is_named(settings, cause):
    with pytest.raises(PcctError, match=cause):
        Settings.build(settings)


def test_a_missing_client_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    for name in ("endpoint", "client"):
        monkeypatch.delitem(sys.modules, f"pcct_ray.models.endpoint.{name}")
    settings = Settings.build({"teacher_url": "http://127.0.0.1/v1", "teacher": "big"})
    with pytest.raises(PcctError, match=r"pip install .*\[openai\]"):
        open_endpoint(settings, Progress(), no_mask=False)
