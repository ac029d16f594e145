"""Pack what `benchmarks.gpu` needs on a machine with no network, beyond the packages that it already has.

The archive has the missing packages, in this environment's versions, and the default models without their weights.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from transformers import AutoConfig, AutoTokenizer

from pcct_ray.aspects.settings import Settings
from pcct_ray.models.hub import hub_options
from pcct_ray.preference.settings import PreferenceSettings

MODELS = {
    **dict.fromkeys(Settings.embedders, "AutoModel"),
    Settings.teacher: "AutoModelForSeq2SeqLM",
    Settings.nli_model: "AutoModelForSequenceClassification",
    Settings.summariser: "AutoModelForCausalLM",
    Settings.PAPER["encoder"]: "AutoModelForMaskedLM",
    PreferenceSettings.encoder: "AutoModelForSequenceClassification",
}
"""The default models, each with the class of transformers that builds it."""
_GLIBC_VERSIONS = range(17, 36)
_UNUSED = ("ray/jars", "ray/rllib", "ray/dashboard/client", "virtualenv/seed")
"""Large folders that no job reads."""


def missing_packages(roots: list[str], installed: dict[str, str]) -> set[str]:
    """Return those of these requirements, and of theirs in turn, that no installed version meets."""
    missing = set()
    seen = set()
    pending = list(map(Requirement, roots))
    while pending:
        requirement = pending.pop()
        name = canonicalize_name(requirement.name)
        is_met = name in installed and installed[name] in requirement.specifier
        if is_met or (name, frozenset(requirement.extras)) in seen:
            continue
        seen.add((name, frozenset(requirement.extras)))
        missing.add(str(name))
        extras = [{"extra": extra} for extra in ("", *requirement.extras)]
        for further in map(Requirement, metadata.requires(name) or []):
            if further.marker is None or any(map(further.marker.evaluate, extras)):
                pending.append(further)
    return missing


def install(names: set[str], python: str, folder: Path) -> None:
    """Install these packages alone, as built for the other machine."""
    pins = [f"{name}=={metadata.version(name)}" for name in sorted(names)]
    platforms = [f"--platform=manylinux_2_{version}_x86_64" for version in _GLIBC_VERSIONS]
    options = ["--no-deps", "--no-compile", "--only-binary=:all:", "--platform=manylinux2014_x86_64", *platforms]
    command = [sys.executable, "-m", "pip", "install", "--quiet", f"--python-version={python}", f"--target={folder}"]
    subprocess.run([*command, *options, *pins], check=True)
    for name in _UNUSED:
        shutil.rmtree(folder / name, ignore_errors=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("installed", type=Path, help="what `pip list` or `pip freeze` prints on the other machine")
    parser.add_argument("archive", type=Path, help="the .tar.xz file to write")
    parser.add_argument("--python", default="3.12", help="the other machine's version")
    arguments = parser.parse_args()
    listed = re.findall(r"^([\w.-]+)[ =]+(\d\S*)", arguments.installed.read_text(), re.MULTILINE)
    installed = {str(canonicalize_name(name)): version for name, version in listed}
    names = missing_packages(["pcct-ray", "pytest", "hypothesis"], installed)
    with tempfile.TemporaryDirectory() as folder:
        install(names - {"pcct-ray"}, arguments.python, Path(folder, "site"))
        for model in MODELS:
            for part in (AutoConfig, AutoTokenizer):
                part.from_pretrained(model, **hub_options(model)).save_pretrained(Path(folder, "models", model))
        compress = ["--use-compress-program", "xz --x86 --lzma2=preset=6"]
        subprocess.run(["tar", *compress, "-cf", arguments.archive, "-C", folder, "site", "models"], check=True)
    print(f"{arguments.archive} has {len(names) - 1} packages in {arguments.archive.stat().st_size / 2**20:.0f} MiB.")


if __name__ == "__main__":
    main()
