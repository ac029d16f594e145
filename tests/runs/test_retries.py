"""An object store that fails for a while."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import fs
from tenacity import stop_after_attempt

from pcct_ray.errors import PcctError
from pcct_ray.runs.parts import read_part
from pcct_ray.runs.storage import Location

TABLE = pa.table({"text": ["good food"]})


@pytest.fixture
def store():
    """Gives a part on a server, and the list of faults with which that will answer the next requests."""
    buffer, faults = pa.BufferOutputStream(), []
    pq.write_table(TABLE, buffer)
    content = buffer.getvalue().to_pybytes()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status = faults.pop(0) if faults else 200
            if status == "hang up":
                return
            first, last = map(int, self.headers.get("Range", f"bytes=0-{len(content) - 1}")[6:].split("-"))
            body = content[first : last + 1] if status == 200 else b""
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Content-Range", f"bytes {first}-{last}/{len(content)}")
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address, once = f"127.0.0.1:{server.server_port}", fs.AwsStandardS3RetryStrategy(1)
        s3 = fs.S3FileSystem(anonymous=True, endpoint_override=address, scheme="http", region="x", retry_strategy=once)
        yield Location(s3, "bucket/part.parquet", "s3"), faults
        server.shutdown()


@pytest.mark.parametrize("fault", [500, 502, 503, 504, 429, "hang up"])
def test_a_passing_fault_is_tried_again(store, fault):
    part, faults = store
    faults += [fault, 200, fault]
    assert read_part(part).equals(TABLE)
    assert not faults


def test_a_refusal_is_not(store):
    part, faults = store
    faults += [403, 403]
    with pytest.raises(PcctError, match="ACCESS_DENIED"):
        read_part(part)
    assert faults == [403]


def test_a_fault_that_lasts_gives_one_line(store):
    part, faults = store
    faults += [503] * 9
    with pytest.raises(PcctError, match=r"^The storage keeps failing \(.*\). When it is back"):
        read_part.retry_with(stop=stop_after_attempt(2))(part)
