"""Everything that the command line does without Ray."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from finished import label_row, labelled

from pcct_ray.cli.main import main
from pcct_ray.cli.parser import parse
from pcct_ray.cli.summary import print_already_done
from pcct_ray.pipelines.config import FitConfig
from pcct_ray.runs.finished import FinishedRun
from pcct_ray.runs.record import RunRecord
from pcct_ray.runs.storage import Location


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text('id,Review\n1,"Good food. Slow staff."\n2,\n')
    Path("typo.toml").write_text("top_kk = 3")
    Path("range.toml").write_text("match = 160")
    Path("type.toml").write_text('steps = "many"')
    Path("mask.toml").write_text('template = "no mask"')
    Path("lists.toml").write_text("keep = " + "[" * 5000 + "]" * 5000)
    Path("keys.toml").write_text("seed" + ".a" * 100 + " = 1")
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
        ("in.csv --categories a,b --examples in.csv", "with --label-column"),
        ("in.csv --categories a,b --examples in.csv --label-column id", 'unknown category "1"'),
        ("in.csv --categories a,b --encoding polish", "not a known encoding"),
        ("in.csv --categories a,b --header-row 0", "at least 1"),
        ("in.csv --categories a,b --header-row 2 --no-header", "not allowed with"),
        ("in.csv --categories a,b --config lists.toml", "nested too deeply"),
        ("in.csv --categories a,b --config keys.toml", "nested too deeply"),
        ("in.csv --categories a,b --group-by shop", 'no column "shop"'),
        ("in.csv --categories a,b --date-column Review", "and not dates"),
        ("in.csv --categories a,b --rating-column Review", "and not ratings"),
        ("in.csv --categories a,b --append --overwrite", "Leave one out"),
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
    config = parse(["fit", "in.csv", "--config", "c.toml", "--seed", "0", "--output", "out"])
    settings = config.settings
    assert (settings.seed, settings.batch_size, settings.encoder) == (0, 8, "google-bert/bert-base-uncased")
    assert (config.no_split, config.categories) == (True, ("a", "b"))


def test_one_configuration_file_serves_every_command():
    Path("c.toml").write_text('threshold = 0.5\ngold = "gold.csv"\nmodel = "old"\nkeep = "id, shop"\nsteps = 3')
    config = FitConfig.from_flags({"config": "c.toml", "categories": "a,b", "output": "out"})
    assert (config.keep, config.settings.steps) == (("id", "shop"), 3)


def test_inspect_needs_neither_ray_nor_torch():
    code = "import sys; from pcct_ray.cli.main import main; main(['inspect', 'in.csv'])\n"
    code += "print({'ray', 'torch', 'pandas'} & {*sys.modules})"
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "2 records, 2 segments, 1 rejected" in output
    assert output.endswith("set()\n")


def test_dump_shows_every_record(capsys):
    assert main(["inspect", "in.csv", "--dump"]) == 0
    assert list(map(json.loads, capsys.readouterr().out.splitlines())) == [
        {"source": "in.csv", "row": 0, "text": "Good food. Slow staff.", "segments": ["Good food.", "Slow staff."]},
        {"source": "in.csv", "row": 1, "text": "", "segments": []},
    ]


def test_inspect_reads_as_the_flags_and_the_configuration_say(capsys):
    Path("bare.csv").write_bytes("Łóżko,Za twarde\n".encode("cp1250"))
    Path("c.toml").write_text('header_row = 3\nencoding = "cp1250"\ntext_column = ["column_2", "column_1"]')
    Path("names.txt").write_text("1. bed - sleep\n2. staff")
    assert main(["inspect", "bare.csv", "--config", "c.toml", "--no-header", "--categories-file", "names.txt"]) == 0
    assert capsys.readouterr().out.splitlines()[-3:] == ["  > Za twarde", "  > Łóżko", "categories: bed, staff"]


def test_inspect_notices_a_foreign_minority_as_a_job_does(capsys):
    english = ["The soup was cold and the bread was stale."] * 6
    german = ["Die Suppe war leider kalt und das Brot war viel zu trocken."] * 4
    Path("mixed.txt").write_text("\n".join(english + german))
    assert main(["inspect", "mixed.txt"]) == 0
    assert "language     multi" in capsys.readouterr().out


def test_evaluate_takes_the_golds_own_columns(capsys):
    labelled(Path("out"), [label_row(0, "Good food.", {"food": "positive"})])
    Path("gold.csv").write_text("food,Good food.\n")
    flags = ["--no-header", "--label-column", "column_1", "--text-column", "column_2", "--json"]
    assert main(["evaluate", "out", "--gold", "gold.csv", *flags]) == 0
    assert json.loads(capsys.readouterr().out)["accuracy"] == 100


def test_a_finished_search_says_where_its_settings_are(capsys):
    record = RunRecord.new({"command": "tune"}, None)
    record.entries = ["config.toml", "trials.json"]
    print_already_done(FinishedRun(Location.parse("out"), record))
    assert capsys.readouterr().out == f"Already done. The settings are in {Path('out/config.toml').resolve()}\n"


def test_evaluate_matches_sentences_and_whole_records(capsys):
    staff = "<b>staff</b>"
    rows = [
        label_row(0, "Good food.", {"food": "negative"}, score=0.8),
        label_row(0, "Slow staff.", {staff: "negative"}, 1),
        label_row(2, "We left.", {}),
        label_row(3, "Nice waiter.", {"food": "positive"}, score=0.6),
    ]
    labelled(Path("out"), rows)
    Path("gold.csv").write_text(
        f"text,categories,sentiments\nGood food.  Slow staff.,food;{staff},positive;negative\n"
        f"We left.,,\nNice waiter.,{staff},\nNever seen.,food,\n"
    )
    assert main(["evaluate", "out", "--gold", "gold.csv", "--json"]) == 0
    output, warnings = capsys.readouterr()
    scores = json.loads(output)
    assert scores.pop("categories")[staff] == {"gold": 2, "precision": 100, "recall": 50, "f1": 66.7}
    assert scores == {
        "texts": 3,
        "accuracy": 50,
        "micro_f1": 66.7,
        "macro_f1": 66.7,
        "recall": 66.7,
        "none_f1": 100,
        "sentiment_accuracy": 50,
        "sentiment_macro_f1": 33.3,
    }
    assert "1 of 4 gold texts" in warnings


def test_text_that_is_not_english_is_named(reviews, capsys):
    Path("de.txt").write_text("Das Essen war kalt und die Bedienung unfreundlich.\n" * 5 + "A good meal, on the whole.")
    Path("en.txt").write_text("\n".join(reviews))
    assert main(["inspect", "en.txt"]) == 0
    assert "language" not in capsys.readouterr().out
    assert main(["inspect", "de.txt"]) == 0
    assert "language     multi" in capsys.readouterr().out
