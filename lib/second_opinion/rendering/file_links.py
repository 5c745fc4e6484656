"""Paths and relative links from a report to files on disk, which reveal neither a user name nor a local directory."""

import os
from pathlib import Path
from urllib.parse import quote

from second_opinion import paths
from second_opinion.runtime.run_config import RunConfig


def format_path(path: Path, config: RunConfig) -> str:
    """Format a path: relative to the project if it is inside, and never with the user name."""
    path = path.resolve()
    if config.for_publication:  # show the default locations, wherever this machine has them
        for root, default in ((paths.PUBLISHED, "data/results"), (paths.get_store_directory(), ".store")):
            if path.is_relative_to(root.resolve()):
                return Path(default, path.relative_to(root.resolve())).as_posix()
        return path.name
    if path.is_relative_to(paths.ROOT):
        return path.relative_to(paths.ROOT).as_posix()
    if path.is_relative_to(home := Path.home().resolve()):
        return f"~/{path.relative_to(home).as_posix()}"
    return path.as_posix()


def make_relative_href(target: Path, config: RunConfig) -> str:
    """Return the URL of `target` relative to the report, or "" if that would not work or would reveal a local path."""
    if config.output_dir is None:  # JupyterLab opens nothing outside its root directory
        return ""
    target, output_directory, home = target.resolve(), Path(config.output_dir).resolve(), Path.home().resolve()
    if config.for_publication:
        is_tracked = any(target.is_relative_to(paths.ROOT / name) for name in ("data/results", "lib"))
        if paths.INSTALLED or not is_tracked or not output_directory.is_relative_to(paths.ROOT):
            return ""
    reveals_user_name = target.is_relative_to(home) and not output_directory.is_relative_to(home)
    if reveals_user_name or target.drive != output_directory.drive:
        return ""
    return quote(Path(os.path.relpath(target, output_directory)).as_posix())
