"""Everything that the command line does without Ray."""

import json
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pcct_ray.aspects.request import FitRequest
from pcct_ray.aspects.settings import Settings
from pcct_ray.cli.arguments import merge_config
from pcct_ray.cli.jobs import already_done
from pcct_ray.cli.main import main
from pcct_ray.cli.parser import parse
from pcct_ray.corpus.categories import parse_categories
from pcct_ray.errors import PcctError
from pcct_ray.runs.folder import RunFolder


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text('id,Review\n1,"Good food. Slow staff."\n2,\n')
    Path("typo.toml").write_text("top_kk = 3")
    Path("range.toml").write_text("match = 160")
    Path("type.toml").write_text('steps = "many"')
    Path("mask.toml").write_text('template = "no mask"')
    Path("empty.csv").write_text("")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.csv --categories a,b", "missing.csv does not exist"),
        ("empty.csv --categories a,b", "There are no records in empty.csv"),
        (
            "in.csv --categories a,b --text-column Text",
            'in.csv has no column "Text". Its columns are "id" and "Review"',
        ),
        ("in.csv --categories a,b --keep shop", 'no column "shop"'),
        ("in.csv", "Name the categories"),
        ("in.csv --categories food", "At least two"),
        ("in.csv --categories wait_time,food,WAIT_time", 'repeats "wait_time"'),
        ("in.csv --categories a,b --encoder no/such-model", "Cannot get the model no/such-model"),
        ("in.csv --categories a,b --config typo.toml", "Did you mean top_k?"),
        ("in.csv --categories a,b --config range.toml", "from 0 to 100"),
        ("in.csv --categories a,b --config type.toml", "a whole number"),
        ("in.csv --categories a,b --config mask.toml", "hold [MASK] once"),
        ("in.csv --categories a,b --config in.csv", "not valid TOML"),
        ("in.csv --categories a,b --threshold 2", "from 0 to 1"),
        ("in.csv --categories a,b --sample x", "--sample"),
        ("in.csv --categories a,b --examples in.csv", "needs the columns text and categories"),
        ("in.csv --categories a,b --group-by shop", 'no column "shop"'),
        ("in.csv --model .", "is not a saved model"),
        ("in.csv --model . --preset paper", "--preset has no use"),
    ],
)
def test_a_mistake_gives_one_line_and_leaves_nothing(arguments, message, capsys):
    assert main(["label", *arguments.split(), "--output", "out"]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert not Path("out").exists()


def test_a_model_of_the_wrong_kind_or_a_dead_cluster_is_refused(tiny_lm, tiny_nli, capsys):
    common = ["label", "in.csv", "--categories", "a,b", "--output", "out", "--preset", "paper"]
    assert main([*common, "--encoder", tiny_nli]) == 2
    assert "cannot fill a mask" in capsys.readouterr().err
    with socket.socket() as bound_but_deaf:
        bound_but_deaf.bind(("127.0.0.1", 0))
        assert main([*common, "--encoder", tiny_lm, "--address", f"127.0.0.1:{bound_but_deaf.getsockname()[1]}"]) == 2
    assert "nothing answers there" in capsys.readouterr().err


def test_flags_win_over_the_configuration_and_that_over_the_preset():
    Path("c.toml").write_text('preset = "paper"\nseed = 1\nbatch_size = 8\nno-split = true\ncategories = ["a", "b"]')
    arguments = parse(["fit", "in.csv", "--config", "c.toml", "--seed", "0"])
    settings = Settings.build(merge_config(arguments))
    assert (settings.seed, settings.batch_size, settings.encoder) == (0, 8, "google-bert/bert-base-uncased")
    assert (arguments.no_split, arguments.categories) == (True, ["a", "b"])


def test_inspect_needs_neither_ray_nor_torch():
    code = "import sys; from pcct_ray.cli.main import main; main(['inspect', 'in.csv'])\n"
    code += "print({'ray', 'torch'} & {*sys.modules})"
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "2 records, 2 segments, 1 rejected" in output
    assert output.endswith("set()\n")


def test_dump_shows_every_record(capsys):
    assert main(["inspect", "in.csv", "--dump"]) == 0
    assert list(map(json.loads, capsys.readouterr().out.splitlines())) == [
        {"source": "in.csv", "row": 0, "text": "Good food. Slow staff."},
        {"source": "in.csv", "row": 1, "text": ""},
    ]


def test_a_folder_resumes_only_the_same_job():
    first = RunFolder("out", {"seed": 0}, "input", overwrite=False)
    with first.claimed():
        assert RunFolder("out", {"seed": 1}, "new", overwrite=False).fresh  # Nothing has been done yet.
        first.save(budgets={"steps": 7})
        with pytest.raises(PcctError, match="Another job"), RunFolder("out", {}, "new", overwrite=True).claimed():
            pass
    again = RunFolder("out", {"seed": 0}, "input", overwrite=False)
    assert (again.complete, again.record["budgets"]) == (False, {"steps": 7})
    assert not RunFolder("out", {"seed": 0}, "input", overwrite=True).fresh
    assert RunFolder("out", {"seed": 1}, "input", overwrite=True).fresh
    for settings, fingerprint, message in [
        ({"seed": 1}, "input", r"other settings \(seed\)"),
        ({"seed": 0}, "new", "other input"),
    ]:
        with pytest.raises(PcctError, match=message):
            RunFolder("out", settings, fingerprint, overwrite=False)
    again.finish()
    assert RunFolder("out", {"seed": 0}, "input", overwrite=True).fresh


def test_a_finished_search_says_where_its_settings_are(capsys):
    folder = RunFolder("out", {}, "input", overwrite=False)
    with folder.claimed():
        folder.finish()
    assert already_done(folder, "config.toml")
    assert capsys.readouterr().out == f"Already done. The settings are in {Path('out/config.toml').resolve()}\n"


def test_a_pretrained_model_changed_in_place_is_another_setting(tiny, tiny_lm):
    request = FitRequest(parse_categories("a,b"), Settings.build(tiny | {"encoder": shutil.copytree(tiny_lm, "own")}))
    first = RunFolder("own/out", request.identity(), "input", overwrite=False)
    with first.claimed():
        first.save(budgets={"steps": 7})
    Path("own/job.log").write_text("started")
    assert not RunFolder("own/out", request.identity(), "input", overwrite=False).fresh
    Path("own/model.safetensors").write_bytes(b"other weights")
    with pytest.raises(PcctError, match=r"other settings \(model_folders\)"):
        RunFolder("own/out", request.identity(), "input", overwrite=False)


def test_overwriting_is_asked_for_and_spares_the_users_files(capsys):
    Path("out/labels").mkdir(parents=True)
    Path("out/labels/old.txt").write_text("old text")
    Path("out/notes.txt").write_text("mine")
    assert main(["label", "in.csv", "--categories", "a,b", "--output", "out"]) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert main(["label", "out/labels/old.txt", "--categories", "a,b", "--output", "out", "--overwrite"]) == 2
    assert "which this job reads" in capsys.readouterr().err
    with RunFolder("out", {}, "input", overwrite=True).claimed():
        assert sorted(file.name for file in Path("out").iterdir()) == [".lock", "notes.txt", "run.json"]


def test_evaluate_matches_sentences_and_whole_records(capsys):
    folder = RunFolder("out", {"command": "label"}, "input", overwrite=False)
    Path("out").mkdir()
    folder.save(counts={"categories": {"food": {}, "staff": {}}}, status="complete")
    rows = [
        (0, 1, "Slow staff.", 0.9, ["staff"], ["negative"]),
        (0, 0, "Good food.", 0.8, ["food"], ["negative"]),
        (1, 0, "We left.", None, [], []),
        (2, 0, "Nice waiter.", 0.6, ["food"], ["positive"]),
    ]
    columns = ["row", "segment", "text", "confidence", "categories", "sentiments"]
    Path("out/labels").mkdir()
    pq.write_table(
        pa.Table.from_pylist([dict(zip(columns, row, strict=True), source="a") for row in rows]), "out/labels/0.parquet"
    )
    Path("gold.csv").write_text(
        "text,categories,sentiments\nGood food.  Slow staff.,food;staff,positive;negative\n"
        "We left.,,\nNice waiter.,staff,\nNever seen.,food,\n"
    )
    assert main(["evaluate", "out", "--gold", "gold.csv", "--json"]) == 0
    output, warnings = capsys.readouterr()
    scores = json.loads(output)
    assert scores.pop("categories")["staff"] == {"gold": 2, "precision": 100, "recall": 50, "f1": 66.7}
    assert scores == {
        "texts": 3,
        "accuracy": 50,
        "micro_f1": 66.7,
        "macro_f1": 66.7,
        "none_f1": 100,
        "sentiment_accuracy": 50,
    }
    assert "1 of 4 gold texts" in warnings


def test_work_in_an_earlier_releases_layout_is_done_again():
    folder = RunFolder("out", {}, "input", overwrite=False)
    Path("out/work").mkdir(parents=True)
    Path("out/work/signals.parquet").write_text("")
    folder.save(budgets={"steps": 7})
    with (again := RunFolder("out", {}, "input", overwrite=False)).claimed():
        assert (again.record["budgets"], Path("out/work").exists()) == ({"steps": 7}, False)


def test_text_that_is_not_english_gets_a_warning(reviews, capsys):
    Path("de.txt").write_text("Das Essen war kalt und die Bedienung unfreundlich.\n" * 5 + "A good meal, on the whole.")
    Path("en.txt").write_text("\n".join(reviews))
    assert main(["inspect", "en.txt"]) == 0
    assert capsys.readouterr().err == ""
    assert main(["inspect", "de.txt"]) == 0
    assert "--encoder sentence-transformers/paraphrase-multilingual" in capsys.readouterr().err
