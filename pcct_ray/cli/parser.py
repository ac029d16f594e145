"""The commands and their flags."""

import argparse
from collections.abc import Sequence
from typing import Any, NoReturn

from pcct_ray.analysis.options import DATE_ORDERS, PERIODS
from pcct_ray.errors import PcctError

Command = argparse.ArgumentParser


class _Parser(argparse.ArgumentParser):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # Abbreviations would stop working whenever a later release added a flag that begins alike.
        super().__init__(*args, **kwargs)
        self.allow_abbrev = False

    def error(self, message: str) -> NoReturn:
        raise PcctError(f"{message[0].upper()}{message[1:]}. See {self.prog} --help.")


def parse(argv: Sequence[str] | None) -> tuple[str, dict[str, Any]]:
    """Return the command, such as "prefer train", and its flags. A flag that was not given is None."""
    parser = _Parser(prog="pcct", description="Label text by category, sentiment and preference, from names alone.")
    commands = parser.add_subparsers(dest="command", required=True)
    inspect = commands.add_parser("inspect", help="show what would be read")
    _reading(inspect)
    _segmenting(inspect)
    inspect.add_argument("--categories-file", metavar="FILE", help="show its names as they are read")
    inspect.add_argument("--entities", metavar="FILE", help="show what each of its names matches")
    inspect.add_argument("--date-column", metavar="C", help="show how these dates are read")
    inspect.add_argument("--rating-column", metavar="C", help="show how these ratings are read")
    inspect.add_argument("--date-order", choices=DATE_ORDERS, help="how to read a date such as 01/02/03")
    inspect.add_argument("--dump", action="store_true", help="print every record as a JSON line")
    _discover(commands.add_parser("discover", help="propose categories from the texts alone"))
    _preview(commands.add_parser("preview", help="show how the teacher reads your names, before a fit"))
    fit = commands.add_parser("fit", help="learn a model")
    label = commands.add_parser("label", help="learn a model, or take a saved one, and label everything")
    prefer = commands.add_parser("prefer", help="find which of two things a writer prefers")
    tune = commands.add_parser("tune", help="search for settings").add_subparsers(dest="action", required=True)
    _aspects(fit, label, tune.add_parser("aspects", help="search N, M, K and the template, for --config"))
    actions = prefer.add_subparsers(dest="action", required=True)
    _preference(
        actions.add_parser("train", help="learn from a file with the columns text, a, b and label"),
        actions.add_parser("predict", help="label pairs, or find them with --entities and rank them"),
        tune.add_parser("preference", help="search the paper's number of layers, for --config"),
    )
    _results(
        commands.add_parser("evaluate", help="score a finished job against labels that you have"),
        commands.add_parser("report", help="write a finished job's report.html and summary/ again"),
        commands.add_parser("export", help="write a finished job's results as CSV or xlsx"),
    )
    flags = vars(parser.parse_args(argv))
    words = flags.pop("command"), flags.pop("action", "")
    return " ".join(words).strip(), flags


def _aspects(fit: Command, label: Command, tune: Command) -> None:
    for command in (fit, label, tune):
        _job(command)
        _segmenting(command)
        _labelled(command)
        _naming(command)
        _budget(command)
    for command in (fit, label):
        _training(command)
        _teacher(command)
        command.add_argument("--examples", metavar="FILE", help="labels to obey: the columns text and categories")
        command.add_argument("--closed", action="store_true", default=None, help="label exactly one category a segment")
    label.add_argument("--model", metavar="DIR", help="label with this saved model, and learn nothing")
    label.add_argument("--threshold", type=float, metavar="P", help="the score from which a category applies (0.4)")
    label.add_argument(
        "--precision", choices=["auto", "float32", "bf16", "int8"], help="auto is the fastest that the hardware allows"
    )
    _findings(label)
    label.add_argument("--append", action="store_true", default=None, help="add the new records to the finished job")
    label.add_argument("--themes", action=argparse.BooleanOptionalAction, help="find recurring reasons; on with a fit")
    tune.add_argument("--gold", metavar="FILE", help="score the trials against these labels")
    tune.add_argument("--finalists", type=int, metavar="N", help="train this many of the best trials (3)")
    _training(tune)


def _discover(command: Command) -> None:
    _preview(command)
    _output(command)
    _budget(command)
    command.add_argument("--count", type=int, metavar="N", help="the most categories to propose (12)")


def _preview(command: Command) -> None:
    _reading(command)
    _splitting(command)
    _naming(command)
    _teacher(command)
    _running(command)


def _naming(command: Command) -> None:
    given = command.add_mutually_exclusive_group()
    given.add_argument("--categories", metavar="A,B,...", help="the category names")
    given.add_argument("--categories-file", metavar="FILE", help='one a line, as "name" or "name: a few words"')
    command.add_argument("--sample", type=int, metavar="N", help="learn from at most N segments")
    command.add_argument("--cache", metavar="DIR", help="keep the teacher's answers here, for later runs")
    command.add_argument("--language", metavar="L", help="a code such as de, or multi for several; detected otherwise")
    command.add_argument("--subject", metavar="WORD", help='what the texts are about, such as "hotel"')


def _teacher(command: Command) -> None:
    command.add_argument("--teacher", metavar="M", help="an instruction-tuned model, or small to do without one")
    command.add_argument("--teacher-url", metavar="URL", help="an OpenAI-compatible server that has the --teacher")
    _masking(command)


def _masking(command: Command) -> None:
    private = "e-mail addresses, phone numbers and card numbers"
    command.add_argument("--no-mask", action="store_true", default=None, help=f"show and send {private}")


def _budget(command: Command) -> None:
    command.add_argument("--teacher-budget", type=int, metavar="N", help="the most texts that the teacher reads")


def _preference(train: Command, predict: Command, tune: Command) -> None:
    for command in (train, predict, tune):
        _job(command)
        command.add_argument("--synonyms", metavar="FILE", help='JSON, or lines of "name: synonym, synonym"')
        command.add_argument("--parser", choices=["stanza", "spacy"], help="for the paper's preset (stanza)")
    for command in (train, tune):
        _training(command)
        command.add_argument("--sample", type=int, metavar="N", help="learn from at most N pairs")
        command.add_argument("--epochs", type=int, metavar="N")
        command.add_argument("--cache", metavar="DIR", help="keep the paper's graphs here, for later runs")
        for name in ("coreference", "positions"):
            command.add_argument(f"--no-{name}", dest=name, action="store_false", default=None, help="an ablation")
    train.add_argument("--layers", type=int, metavar="N", help="the paper's GAT layers (20)")
    tune.add_argument("--depths", metavar="N,N,...", help="the numbers of layers to try (6,8,...,30)")
    predict.add_argument("--model", metavar="DIR", help="a trained model; without one, the teacher is asked")
    predict.add_argument("--entities", metavar="FILE", help="find these in unpaired text, and rank them")
    predict.add_argument("--thread-column", metavar="C", help="the discussion that a post belongs to, by title or id")
    predict.add_argument("--about", metavar="NAME", help="the thing that every text reviews")
    predict.add_argument("--about-column", metavar="C", help="the thing that each text reviews")
    predict.add_argument("--aspects", metavar="DIR", help="a model of categories, to say what each preference is about")
    predict.add_argument("--cache", metavar="DIR", help="keep the teacher's answers here, for later runs")
    _teacher(predict)
    _budget(predict)
    _keeping(predict)


def _results(evaluate: Command, report: Command, export: Command) -> None:
    for command in (evaluate, report, export):
        command.add_argument("folder", metavar="OUTPUT_DIR")
    evaluate.add_argument("--gold", metavar="FILE", required=True, help="the columns text and categories")
    _layout(evaluate)
    _labelled(evaluate)
    evaluate.add_argument("--json", action="store_true", help="print the scores as JSON")
    _findings(report)
    _masking(report)
    report.add_argument("--gold", metavar="FILE", help="a checked random sample, to allow for the model's mistakes")
    _layout(report)
    _labelled(report)
    export.add_argument("--output", metavar="FILE", help="a .csv or .xlsx file; by default, one in OUTPUT_DIR")
    export.add_argument("--format", choices=["csv", "xlsx"])
    rows = export.add_mutually_exclusive_group()
    rows.add_argument("--by", choices=["segment", "record"], help="what a row is (segment)")
    rows.add_argument("--uncertain", type=int, metavar="N", help="the N least certain segments, to correct")
    rows.add_argument("--random", type=int, metavar="N", help="N records at random, to check for pcct report --gold")
    export.add_argument("--overwrite", action="store_true", help="replace the file")


def _findings(command: Command) -> None:
    command.add_argument(
        "--group-by", action="append", metavar="C", help="compare this column's groups; may be repeated"
    )
    command.add_argument("--date-column", metavar="C", help="follow complaints over these dates")
    command.add_argument("--rating-column", metavar="C", help="find what complaints and praise do to this rating")
    command.add_argument("--period", choices=["auto", *PERIODS], help="of the trends; auto chooses from the dates")
    command.add_argument("--date-order", choices=DATE_ORDERS, help="how to read a date such as 01/02/03")
    command.add_argument("--drop-duplicates", action=argparse.BooleanOptionalAction, help="count exact duplicates once")
    command.add_argument("--id-column", metavar="C", help="a later record with the same value replaces the earlier one")


def _reading(command: Command) -> None:
    command.add_argument("inputs", nargs="+", metavar="INPUT", help="a file, folder, glob or URI")
    _layout(command)
    command.add_argument("--config", metavar="FILE", help="TOML holding any setting; flags win")


def _layout(command: Command) -> None:
    command.add_argument("--text-column", metavar="C,...", help="the text; guessed where there is one clear choice")
    command.add_argument("--encoding", metavar="E", help="such as cp1250; guessed otherwise")
    header = command.add_mutually_exclusive_group()
    header.add_argument("--header-row", type=int, metavar="N", help="the row with the column names, counted from 1")
    header.add_argument("--no-header", action="store_true", default=None, help="name the columns column_1, column_2...")


def _labelled(command: Command) -> None:
    command.add_argument("--label-column", metavar="C", help="the categories in the gold or examples file")


def _keeping(command: Command) -> None:
    command.add_argument("--keep", metavar="C,...", help="columns to carry into the output, each as input_C")


def _segmenting(command: Command) -> None:
    _keeping(command)
    _splitting(command)


def _splitting(command: Command) -> None:
    command.add_argument("--no-split", action="store_true", default=None, help="make each record one segment")


def _job(command: Command) -> None:
    _reading(command)
    _output(command)
    command.add_argument("--preset", choices=["default", "paper"], help="paper is the method as published")
    command.add_argument("--encoder", metavar="M", help="the model to start from: a hub name or a folder")
    _running(command)


def _running(command: Command) -> None:
    command.add_argument("--seed", type=int, metavar="N")
    command.add_argument("--address", metavar="HOST:PORT", help='the Ray cluster to join, or "local" to embed one')
    command.add_argument("--gpus", type=int, metavar="N", help="the most GPUs to ask for; 0 keeps to CPUs")
    command.add_argument("--gpu-wait", type=float, metavar="MINUTES", help="how long to wait for a GPU worker")


def _output(command: Command) -> None:
    command.add_argument("--output", metavar="DIR", help="the folder for the results")
    command.add_argument("--overwrite", action="store_true", default=None, help="replace the results in the output")


def _training(command: Command) -> None:
    command.add_argument("--steps", type=int, metavar="N", help="the cap on training steps")
    command.add_argument("--workers", type=int, metavar="N", help="the number of training workers")
