"""The library versions that a pipeline was pickled with, and what to install if they differ from this environment's."""

import io
import pickle
import re
import sys
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from types import FunctionType
from typing import Any

from second_opinion.errors import UserError
from second_opinion.runtime import libraries

# scikit-learn pickles its version in every estimator: two short strings, possibly with a frame opcode between them.
_SKLEARN_VERSION = re.compile(rb"\x8c\x10_sklearn_version\x94(?:\x95.{8})?\x8c.([\w.+]+)", re.DOTALL)


class _PackageRecordingPickler(pickle.Pickler):
    """Collects the top-level package of each class, function and instance that it pickles."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.packages: set[str] = set()

    def reducer_override(self, value: Any) -> Any:
        """Record the package of `value`, and leave the pickling to the base class."""
        definition = value if isinstance(value, type | FunctionType) else type(value)
        self.packages.add(str(definition.__module__).partition(".")[0])
        return NotImplemented


def pickle_with_versions(value: Any) -> tuple[bytes, dict[str, str]]:
    """Pickle `value`. Also return the version of each third-party distribution that the pickle refers to."""
    pickler = _PackageRecordingPickler(buffer := io.BytesIO())
    pickler.dump(value)
    packages = pickler.packages - sys.stdlib_module_names - {"second_opinion", "__main__"}
    # The slow search of all distributions is needed only for a package that is not among the numerical libraries.
    distributions = {} if packages <= libraries.NUMERICAL.keys() else metadata.packages_distributions()
    names = {name for package in packages for name in distributions.get(package, libraries.NUMERICAL.get(package, ()))}
    return buffer.getvalue(), {name: version for name in sorted(names) if (version := _get_installed_version(name))}


def find_embedded_versions(content: bytes) -> dict[str, str]:
    """Return the one version that a pickle states without a header: scikit-learn's."""
    match = _SKLEARN_VERSION.search(content)
    return {"scikit-learn": match[1].decode()} if match else {}


def _get_installed_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


@dataclass(frozen=True)
class SavedEnvironment:
    """The release that wrote a pipeline file, and the library versions that the file states."""

    path: Path
    release: str
    versions: dict[str, str] = field(default_factory=dict)
    is_complete: bool = True  # False before format 3, where at most scikit-learn's version is known

    def describe_mismatches(self) -> str:
        """Name each library whose installed version differs, and the command that installs it. Empty if none does."""
        installed = {name: _get_installed_version(name) for name in self.versions}
        mismatches = {name: version for name, version in self.versions.items() if installed[name] != version}
        if not mismatches:
            return ""
        details = ", ".join(
            f"{name} {version} (installed: {installed[name] or 'none'})" for name, version in mismatches.items()
        )
        requirements = " ".join(f"{name}=={version}" for name, version in mismatches.items())
        return f"It was saved with {details}. To install the same, run: pip install {requirements}"

    def make_error(self, action: str, cause: Exception) -> UserError:
        """Explain a failure to `action`. The text of `cause` can quote a patient's value, so it is omitted."""
        module_name = cause.name if isinstance(cause, ModuleNotFoundError) else None
        reason = f"the module {module_name} is missing" if module_name else f"it raised {type(cause).__name__}"
        mismatches = self.describe_mismatches()
        lines = [f"{self.path} failed to {action}: {reason}.", mismatches]
        if not self.is_complete:
            if module_name and "." not in module_name:
                distribution = libraries.NUMERICAL.get(module_name, (module_name,))[0]
                lines.append(f"Install the distribution that provides it, probably with: pip install {distribution}")
            lines.append(
                f"Its header lists no library versions. Install second-opinion {self.release}, which saved it, with "
                "that release's requirements.txt, or train and save the pipeline again."
            )
        elif not mismatches:
            lines.append(
                f"The library versions in its header are installed. Install second-opinion {self.release}, which "
                "saved it, and make sure that any class of your own in the pipeline can be imported."
            )
        return UserError("\n".join(filter(None, lines)))
