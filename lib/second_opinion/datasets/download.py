"""Verified, resumable downloads. A dataset's directory is created only after every check has passed."""

import base64
import hashlib
import re
import shutil
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path

import requests
from filelock import FileLock

from second_opinion.datasets.sources import DatasetSpec, RemoteFile
from second_opinion.errors import UserError
from second_opinion.runtime import progress

# The connect and read timeouts, in seconds. On a network that drops packets, every URL takes the whole connect timeout.
TIMEOUT = (3.5, 30)


def hash_file(path: Path, algorithm: str = "sha256") -> str:
    """Return a file's digest, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()


def has_files(directory: Path) -> bool:
    """Return whether a directory exists and is not empty."""
    return directory.is_dir() and any(directory.iterdir())


def download_dataset(spec: DatasetSpec, directory: Path) -> None:
    """Download, extract and verify a dataset's files, then move them to `directory`."""
    staging = directory.with_name(f".{directory.name}.download")
    staging.mkdir(parents=True, exist_ok=True)
    with FileLock(directory.with_name(f".{directory.name}.lock")):
        if not has_files(directory):  # another process may have downloaded it while this one waited for the lock
            for file in spec.files:
                fetch_file(file, staging / "files" / file.name)
            try:
                _extract_files(spec, staging / "files", staging / "unpacked")
                _verify_download(spec, staging / "unpacked")
            except UserError:
                shutil.rmtree(staging)
                raise
            if directory.is_dir():
                directory.rmdir()
            (staging / "unpacked").rename(directory)
        shutil.rmtree(staging, ignore_errors=True)


def fetch_file(file: RemoteFile, target: Path) -> None:
    """Download a file from the first of its URLs that serves it, unless `target` exists."""
    failures = []
    for url in (file.url, *file.mirrors):
        try:
            if not target.exists():
                _fetch_url(replace(file, url=url), target)
            return
        except UserError as error:
            failures.append(str(error))
    raise UserError(" ".join(failures))


def _fetch_url(file: RemoteFile, target: Path) -> None:
    """Download `file.url` to `target`, resuming a partial download if there is one."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial_file, etag_file = (target.with_name(target.name + suffix) for suffix in (".part", ".etag"))
    offset = partial_file.stat().st_size if partial_file.exists() else 0
    headers = {"Accept-Encoding": "identity"}
    if offset:
        headers["Range"] = f"bytes={offset}-"
        if etag_file.exists():  # a server whose file has changed then sends all of the new one
            headers["If-Range"] = etag_file.read_text()
    try:
        with requests.get(file.url, headers=headers, stream=True, timeout=TIMEOUT) as response:
            if offset and response.status_code == requests.codes.range_not_satisfiable:
                partial_file.unlink()
                return _fetch_url(file, target)
            response.raise_for_status()
            if "ETag" in response.headers:
                etag_file.write_text(response.headers["ETag"])
            offset *= response.status_code == requests.codes.partial_content
            total_bytes = (
                offset + int(response.headers["Content-Length"]) if "Content-Length" in response.headers else None
            )
            with (
                partial_file.open("ab" if offset else "wb") as output_file,
                progress.make_progress_bar(
                    f"downloading {file.name}", total_bytes, initial=offset, unit="B", unit_scale=True
                ) as bar,
            ):
                for chunk in response.iter_content(1 << 16):
                    bar.update(output_file.write(chunk))
    except requests.HTTPError as error:
        raise UserError(f"{file.url} answered {response.status_code} {response.reason}.") from error
    except requests.RequestException as error:
        failure = "was interrupted; the next run resumes it" if partial_file.exists() else "could not be reached"
        raise UserError(f"{file.url} {failure}.") from error
    expected_digests = [("SHA-256", file.sha256), ("MD5", file.md5), ("MD5", _get_announced_md5(response))]
    for algorithm, expected in expected_digests:
        if expected and hash_file(partial_file, algorithm.replace("-", "").lower()) != expected:
            partial_file.unlink()
            raise UserError(f"{file.url} does not have the expected {algorithm}, and was discarded.")
    partial_file.rename(target)


def _get_announced_md5(response: requests.Response) -> str | None:
    """Return the whole file's MD5 from `x-goog-hash`, which the storage behind Kaggle sends, in hexadecimal."""
    match = re.search(r"md5=([\w+/]{22}==)", response.headers.get("x-goog-hash", ""))
    return base64.b64decode(match[1]).hex() if match else None


def _extract_files(spec: DatasetSpec, download_directory: Path, output_directory: Path) -> None:
    shutil.rmtree(output_directory, ignore_errors=True)
    for file in spec.files:
        if file.unpack_to is None:
            (output_directory / file.name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(download_directory / file.name, output_directory / file.name)
            continue
        try:
            with zipfile.ZipFile(download_directory / file.name) as archive:
                archive.extractall(output_directory / file.unpack_to)  # checks every member's CRC
        except (zipfile.BadZipFile, zlib.error) as error:
            raise UserError(f"{file.url} is not a valid zip archive, and was discarded: {error}") from error


def _verify_download(spec: DatasetSpec, directory: Path) -> None:
    for name, expected in spec.member_hashes.items():
        if not any(hash_file(path) == expected for path in directory.rglob(name)):
            raise UserError(f"The download has no {name} with the expected SHA-256, and was discarded.")
    if (sample_count := len(spec.loader(directory).index)) < spec.min_samples:
        raise UserError(f"The download holds {sample_count:,} of {spec.min_samples:,} samples, and was discarded.")
