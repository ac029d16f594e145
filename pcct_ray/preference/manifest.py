"""The JSON that describes a saved preference model. Reading it needs no torch."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

from pcct_ray.errors import PcctError
from pcct_ray.models.folders import damaged, read_description, write_description
from pcct_ray.preference.settings import TEACHER_SETTINGS, PreferenceSettings
from pcct_ray.runs.storage import Location

FORMAT_VERSION = 1
GAT_FILE = "gat.safetensors"


@dataclass(frozen=True)
class PreferenceManifest:
    settings: PreferenceSettings
    synonyms: dict[str, list[str]]

    def save(self, folder: Path) -> None:
        settings = asdict(replace(self.settings, cache=None, workers=None))
        settings = {name: value for name, value in settings.items() if name not in TEACHER_SETTINGS}
        write_description(folder, FORMAT_VERSION, {"settings": settings, "synonyms": self.synonyms})

    @classmethod
    def load(cls, folder: Location) -> Self:
        content = read_description(folder, FORMAT_VERSION)
        if "categories" in content:
            raise PcctError(f"{folder} is a model of categories. Give it as --aspects, or use it with pcct label.")
        try:
            manifest = cls(PreferenceSettings(**content["settings"]), dict(content["synonyms"]))
        except (KeyError, TypeError, ValueError):
            raise damaged(folder) from None
        if manifest.settings.preset == "paper" and not (folder / GAT_FILE).exists():
            raise damaged(folder)
        return manifest
