"""Whether a labelling job finds themes, and with which embedder."""

from dataclasses import replace

from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.request import FitRequest
from pcct_ray.aspects.settings import Settings
from pcct_ray.errors import PcctError
from pcct_ray.pipelines.config import LabelConfig
from pcct_ray.runs.record import RunRecord
from pcct_ray.runs.storage import Location


def theme_settings(config: LabelConfig, saved: Location | None, *, by_default: bool) -> Settings | None:
    """Return the settings for the stage that finds themes, or None if it does not run."""
    if not (by_default if config.themes is None else config.themes):
        return None
    if saved and Manifest.load(saved).network == "prompt":
        raise PcctError(
            "Themes need sentiments, which a model of the paper's preset does not give. Leave out --themes."
        )
    return FitRequest([], config.settings).for_workers({}).settings


def renewed_theme_settings(config: LabelConfig, earlier: RunRecord, model: Location) -> Settings | None:
    """With --append, a folder that has themes gets them again, from the same embedder."""
    settings = theme_settings(config, model, by_default="themes" in earlier)
    if settings and "themes" in earlier and settings.embedders == Settings.embedders:
        return replace(settings, embedders=(earlier["themes"]["embedder"],))
    return settings
