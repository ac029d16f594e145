"""Which Ray a job runs on."""

import socket
import sys

import pytest
from ray._common.utils import get_default_ray_temp_dir

from pcct_ray import PcctError
from pcct_ray.engine import session


@pytest.mark.parametrize("platform", ["linux", "darwin"])
@pytest.mark.parametrize("variables", [(), ("TMPDIR",), ("RAY_TMPDIR",), ("TMPDIR", "RAY_TMPDIR")])
def test_a_started_cluster_is_looked_for_where_ray_records_it(monkeypatch, tmp_path, platform, variables):
    monkeypatch.delenv("TMPDIR", raising=False)
    monkeypatch.delenv("RAY_TMPDIR", raising=False)
    for name in variables:
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setattr(sys, "platform", platform)
    assert str(session._ray_temp_folder()) == get_default_ray_temp_dir()


def test_windows_can_join_a_cluster_but_not_start_one(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(PcctError, match="WSL 2"):
        session.check_cluster("local")
    with socket.create_server(("127.0.0.1", 0)) as head:
        session.check_cluster(f"127.0.0.1:{head.getsockname()[1]}")
