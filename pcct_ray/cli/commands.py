"""Which pipeline each command runs, and how its result is shown."""

from collections.abc import Callable
from typing import Any

from pcct_ray.cli import summary
from pcct_ray.cli.console import ConsoleProgress
from pcct_ray.pipelines import config, results
from pcct_ray.pipelines.categories import discover, fit, label, preview, tune
from pcct_ray.pipelines.preferences import predict, train
from pcct_ray.runs.finished import FinishedRun

_PIPELINES: dict[type[config.Config], tuple[Callable[..., Any], Callable[[Any], None]]] = {
    config.DiscoverConfig: (discover.DiscoverJob.run, summary.print_discovery),
    config.PreviewConfig: (preview.preview, summary.print_preview),
    config.FitConfig: (fit.FitJob.run, summary.print_fit),
    config.LabelConfig: (label.label, summary.print_labels),
    config.PromptSearchConfig: (tune.PromptSearchJob.run, summary.print_prompt_search),
    config.TrainConfig: (train.TrainJob.run, summary.print_preference_fit),
    config.PredictConfig: (predict.PredictJob.run, summary.print_preferences),
    config.LayerSearchConfig: (train.LayerSearchJob.run, summary.print_layer_search),
    config.EvaluateConfig: (results.evaluate, summary.print_evaluation),
    config.ReportConfig: (results.report, summary.print_report),
    config.ExportConfig: (results.export, summary.print_export),
}


def run(configuration: config.Config) -> None:
    pipeline, show = _PIPELINES[type(configuration)]
    result = pipeline(configuration, ConsoleProgress())
    if isinstance(result, FinishedRun) and result.reused:
        summary.print_already_done(result)
    else:
        show(result)
