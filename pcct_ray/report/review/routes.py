"""The review page's files, and a route for each thing that it may ask of a review. A refusal is plain text."""

import secrets
from importlib.resources import files
from pathlib import PurePath
from typing import Annotated

from fastapi import APIRouter, Body, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, PlainTextResponse, Response

from pcct_ray.corpus.labels.answers import Labels, Queue
from pcct_ray.corpus.labels.categories import MAX_DESCRIPTION_LENGTH
from pcct_ray.errors import PcctError, disk_full, first_line
from pcct_ray.report.review.guard import REPORT_PATH, Guard
from pcct_ray.report.review.interface import Card, Review, ReviewState

MAX_REQUEST_BYTES = 250_000
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
# In a sandbox the report has an origin of its own. Its own policy, in its head, narrows the scripts to its hashes.
_REPORT_POLICY = (
    "sandbox allow-scripts allow-downloads allow-modals allow-popups; default-src 'none'; script-src 'unsafe-inline'; "
    "style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

Text = Annotated[str, Body(embed=True, min_length=1)]


def make_app(review: Review, token: str) -> Guard:
    """Return the whole application, behind its guard."""
    app = FastAPI(
        openapi_url=None,
        redirect_slashes=False,
        max_body_size=MAX_REQUEST_BYTES,
        telemetry={"exclude": lambda scope: True, "auto_configure": False},
        exception_handlers={PcctError: _refused, OSError: _failed, RequestValidationError: _malformed},
    )
    report_key = secrets.token_urlsafe(24)
    app.include_router(_api(review, f"{REPORT_PATH}?key={report_key}"), prefix="/api")

    @app.get(REPORT_PATH)
    def report() -> Response:
        return HTMLResponse(review.report_page(), headers={"Content-Security-Policy": _REPORT_POLICY})

    page_files = _page_files()

    async def page_file(request: Request) -> Response:
        content, media_type = page_files[request.scope["path"]]
        return Response(content, media_type=media_type)

    for path in page_files:
        app.add_route(path, page_file)
    return Guard(app, page_files, token, report_key)


def _api(review: Review, report_address: str) -> APIRouter:
    """Return the routes. None is `async`, so each runs in a thread and a slow one holds up no other."""
    api = APIRouter()

    @api.get("/state")
    def state() -> ReviewState:
        return review.state()

    @api.get("/card")
    def card(queue: Queue, category: str = "", search: str = "") -> Card | None:
        return review.next_card(queue, category or None, search.strip() or None)

    @api.get("/report-address")
    def address_of_report() -> str:
        return report_address

    @api.post("/answer")
    def answer(queue: Annotated[Queue, Body()], key: Text, labels: Annotated[Labels, Body()]) -> str:
        return review.answer(queue, key, labels)

    @api.post("/skip")
    def skip(queue: Annotated[Queue, Body()], key: Text) -> str:
        return review.answer(queue, key, None)

    @api.post("/undo")
    def undo(answer_id: Text) -> Card:
        return review.undo(answer_id)

    @api.post("/describe")
    def describe(category: Text, description: Annotated[str, Body(max_length=MAX_DESCRIPTION_LENGTH)]) -> None:
        review.describe(category, description)

    @api.post("/rename")
    def rename(old: Text, new: Text) -> None:
        review.rename(old, new)

    @api.post("/apply")
    def apply() -> None:
        review.start_apply()

    return api


def _page_files() -> dict[str, tuple[bytes, str]]:
    """Return the content and the media type of each of the page's files, by its path."""
    package = files("pcct_ray.report")
    page_files = {}
    for file in [package / "templates/style.css", *(package / "review/static").iterdir()]:
        if media_type := _MEDIA_TYPES.get(PurePath(file.name).suffix):
            path = "/" + file.name.removesuffix("index.html")
            page_files[path] = (file.read_bytes(), media_type)
    return page_files


async def _refused(request: Request, error: PcctError) -> Response:
    return PlainTextResponse(str(error), 400)


async def _failed(request: Request, error: OSError) -> Response:
    if disk_full(error):
        return PlainTextResponse("The disk is full. Free some space, then try again.", 507)
    return PlainTextResponse(f"{first_line(error)}. Check the folder and its permissions, then try again.", 503)


async def _malformed(request: Request, error: RequestValidationError) -> Response:
    problem = error.errors()[0]
    return PlainTextResponse(f"The request is malformed: {problem['msg']}.", 422)
