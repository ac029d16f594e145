"""Who may ask the review's server for what, and what a browser may do with the reply."""

import re
import secrets
from collections.abc import Collection
from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

REPORT_PATH = "/report.html"
# Any port will do, since `ssh -L` may put another in front of ours.
_LOCAL_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]{1,5})?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


@dataclass(frozen=True, repr=False)
class Guard:
    """Refuses a request before the app reads any of it, and gives each reply the headers that it lacks.

    Args:
        app: What answers the requests that pass.
        public_paths: The page's own files, which hold no data.
        token: Opens every other path but the report's. It is no cookie, since all ports of localhost share those.
        report_key: Opens the report alone. The report's scripts can read their address, so it must not hold the token.
    """

    app: ASGIApp
    public_paths: Collection[str]
    token: str
    report_key: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        respond = self._refusal(Request(scope)) or self.app
        await respond(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        host = request.headers.get("Host", "")
        if not _LOCAL_HOST.fullmatch(host):
            return PlainTextResponse("Open the review at 127.0.0.1 or localhost. From afar, use ssh -L.", 403)
        origin = request.headers.get("Origin")
        needs_origin = origin is not None or request.method not in ("GET", "HEAD")
        if needs_origin and origin != f"http://{host}":
            return PlainTextResponse("Only the review page may ask this.", 403)
        if not self._has_access(request):
            return PlainTextResponse("This address is not valid now. Open the one that pcct review printed last.", 401)
        return None

    def _has_access(self, request: Request) -> bool:
        path = request.scope["path"]
        if path in self.public_paths:
            return True
        if path == REPORT_PATH:
            return _is_same(request.query_params.get("key", ""), self.report_key)
        return _is_same(request.headers.get("Authorization", ""), f"Bearer {self.token}")


def _is_same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())
