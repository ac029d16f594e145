"""The secret in a URI reaches no message and no log."""

import socket
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pcct_ray.cli.console import ConsoleProgress
from pcct_ray.cli.main import main
from pcct_ray.errors import PcctError, quoted, redacted
from pcct_ray.runs.storage import Location

SECRET = "hunter2hunter2"


@pytest.mark.parametrize(
    "arguments",
    [
        "inspect {uri}",
        "label in.csv --categories a,b --output {uri}",
        "label in.csv --categories a,b --output out --encoder {uri}",
        "label in.csv --categories a,b --output out --steps {uri}",
        "label in.csv --categories a,b --output out --text-column {uri}",
        "label in.csv --categories-file {uri} --output out",
        "label in.csv --model {uri} --output out",
        "report out {uri}",
    ],
)
@pytest.mark.parametrize("secret", [SECRET, f"1/{SECRET}", f"{SECRET}/x@y"])
def test_no_mistake_shows_the_secret(arguments, secret, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text("text\nGood food.\n")
    assert main(arguments.format(uri=f"s4://KEY:{secret}@bucket/file.csv").split()) == 2
    said = capsys.readouterr().err
    assert "***@bucket" in said
    assert "hunter2" not in said


@pytest.mark.parametrize("secret", [f"a/{SECRET}", f"1/{SECRET}", f"/{SECRET}"])
def test_a_slash_in_a_secret_is_explained(secret):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        options = f"region=us-east-1&scheme=http&endpoint_override=127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(PcctError, match="write / as %2F") as refusal:
            Location.parse(f"s3://KEY:{secret}@bucket/file.csv?{options}")
    assert "hunter2" not in str(refusal.value)


def test_a_failure_keeps_the_secret_out_of_the_log(tmp_path):
    with pytest.raises(PcctError) as failure, ConsoleProgress().capturing(Location.parse(tmp_path / "run.log")):
        raise RuntimeError(f"Lost s3://KEY:{SECRET}@bucket/in.csv")
    for text in (str(failure.value), (tmp_path / "run.log").read_text()):
        assert "Lost s3://***@bucket/in.csv" in text
        assert SECRET not in text


@given(st.text("ab1/+=@:%", max_size=80))
def test_any_secret_is_hidden_even_where_a_message_is_shortened(rest):
    uri = f"s3://KEY:Z{rest}Z@bucket/in.csv"
    assert redacted(f"No {uri}, or {Path(uri)}.") == "No s3://***@bucket/in.csv, or s3:/***@bucket/in.csv."
    assert "Z" not in quoted([uri])


def test_other_uris_are_left_alone_but_for_a_signature():
    plain = "s3://bucket/a@b.csv?endpoint_override=localhost:9000 and abfs://box@account/in.csv"
    assert redacted(plain) == plain
    assert redacted("abfs://box/in.csv?sv=1&sig=abc&x=1") == "abfs://box/in.csv?sv=1&sig=***&x=1"
