"""The installed and pinned versions of the libraries that can change a result."""

import os
import re
import sys
from contextlib import suppress
from functools import cache
from importlib import metadata

from second_opinion import paths

# Distribution names, by import name.
NUMERICAL = {
    "numpy": ("numpy",),
    "scipy": ("scipy",),
    "pandas": ("pandas",),
    "sklearn": ("scikit-learn",),
    "imblearn": ("imbalanced-learn",),
    "cv2": ("opencv-python-headless",),
    "PIL": ("pillow",),
    "keras": ("keras",),
    "tensorflow": ("tensorflow", "tensorflow-cpu"),
    "ai_edge_litert": ("ai-edge-litert",),
    "optuna": ("optuna",),
    "cmaes": ("cmaes",),
    "ioh": ("ioh",),
}


@cache
def get_installed_versions() -> dict[str, str]:
    """Return the versions of the installed numerical libraries and of Keras's back end, by distribution name."""
    backend = os.environ.get("KERAS_BACKEND", "tensorflow")
    versions = {}
    for name in sorted({backend}.union(*NUMERICAL.values())):
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def format_unpinned_version(module: str) -> str:
    """Return " VERSION" for an imported module's library, or "" if it is numerical, standard or unversioned."""
    package = module.partition(".")[0]
    version = getattr(sys.modules.get(package), "__version__", None)
    if version is None or package in NUMERICAL or package in sys.stdlib_module_names:
        return ""
    return f" {version}"


def find_pin_mismatches(versions: dict[str, str]) -> list[str]:
    """Return a message for each of a record's library `versions` that `requirements.txt` pins to other versions."""
    text = paths.PINS.read_text("utf-8") if paths.PINS.exists() else ""
    pins = re.findall(r"^([\w.-]+)==([^\s;]+)", text, re.MULTILINE)
    return [
        f"it was made with {name} {version}, which is not the pinned version"
        for name, version in versions.items()
        if name in dict(pins) and (name, version) not in pins
    ]
