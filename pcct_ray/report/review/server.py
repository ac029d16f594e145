"""Serving the review page on loopback, until the user stops it."""

import os
import secrets
import signal
import socket
from collections.abc import Callable

import uvicorn

from pcct_ray.errors import PcctError
from pcct_ray.report.review.interface import Review
from pcct_ray.report.review.routes import make_app

LOOPBACK = "127.0.0.1"
SECONDS_TO_FINISH_REQUESTS = 5


def serve(review: Review, port: int, announce: Callable[[str], None]) -> None:
    """Serve the page, and return after Ctrl-C or SIGTERM. Only the main thread may call this.

    Args:
        review: What the page shows and changes.
        port: The port to listen on, or 0 for any free one.
        announce: Is given the page's address, with its token, once the server listens.
    """
    token = secrets.token_urlsafe(24)
    server = make_server(review, token)
    # Once it has stopped, uvicorn raises the signal again for the handler that it found. Python's own would not return.
    handlers = {number: signal.signal(number, server.handle_exit) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with _listen(port) as listener:
            # A browser sends a fragment to no server, so it cannot reach a log.
            announce(f"http://{LOOPBACK}:{listener.getsockname()[1]}/#token={token}")
            server.run(sockets=[listener])
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def make_server(review: Review, token: str) -> uvicorn.Server:
    """Return a server that logs no request, since those hold the user's searches and the report's key."""
    config = uvicorn.Config(
        make_app(review, token),
        access_log=False,
        log_config=None,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=SECONDS_TO_FINISH_REQUESTS,
    )
    return uvicorn.Server(config)


def _listen(port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise PcctError(f"There is no port {port}. Give --port a number up to 65535, or 0 for any free one.")
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise PcctError(
            f"Port {port} cannot be used: {cause}. Choose another with --port, or any free one with --port 0."
        ) from None
