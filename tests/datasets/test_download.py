import base64
import hashlib
import io
import subprocess
import sys
import threading
import time
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from PIL import Image

from second_opinion.datasets import SOURCES, load
from second_opinion.datasets.sources import RemoteFile
from second_opinion.errors import UserError
from support import SHARED_DIRECTORY


def make_archive():
    rng, content = np.random.default_rng(0), io.BytesIO()
    with zipfile.ZipFile(content, "w") as zip_file:
        for name in ("COVID/a.png", "COVID/b.png", "non-COVID/c.png"):
            with zip_file.open(name, "w") as file:
                Image.fromarray(rng.integers(256, size=(300, 300), dtype=np.uint8)).save(file, "PNG")
    return content.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, range_header = self.server, self.headers.get("Range")
        if "gone" in self.path:
            return self.send_error(404)
        server.ranges.append(range_header)
        resumes = range_header and server.resumable and self.headers.get("If-Range") == server.tag
        body = server.body[int(range_header[6:-1]) :] if resumes else server.body
        self.send_response(server.status or (206 if resumes else 200))
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", server.tag)
        if server.announced_hash:
            self.send_header("x-goog-hash", server.announced_hash)
        self.end_headers()
        self.wfile.write(body[: server.byte_limit])
        server.after_response()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    """Serve an archive on loopback, as the download of sarscov2-ct."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(
            body=make_archive(),
            ranges=[],
            byte_limit=None,
            resumable=True,
            status=None,
            announced_hash=None,
            after_response=lambda: None,
            tag='"one"',
        )

        def declare_download(sha256=None, **changes):
            files = (RemoteFile(f"http://127.0.0.1:{server.server_port}/a.zip", "a.zip", sha256, "."),)
            settings = {"files": files, "min_samples": 3, "member_hashes": {}} | changes
            monkeypatch.setitem(SOURCES, "sarscov2-ct", replace(SOURCES["sarscov2-ct"], **settings))

        server.declare_download = declare_download
        declare_download(hashlib.sha256(server.body).hexdigest())
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(("resumable", "tag"), [(True, '"one"'), (False, '"one"'), (True, '"two"')])
def test_an_interrupted_download_resumes_or_restarts(server, tmp_path, resumable, tag):
    server.byte_limit = 150_000
    with pytest.raises(UserError, match="was interrupted"):
        load("sarscov2-ct", tmp_path)
    assert not (tmp_path / "sarscov2-ct").exists()
    server.byte_limit, server.resumable, server.tag = None, resumable, tag
    assert len(load("sarscov2-ct", tmp_path).index) == 3
    assert server.ranges == [None, "bytes=131072-"]
    assert "downloading sarscov2-ct" in (tmp_path / "progress.txt").read_text()


def test_a_killed_download_resumes(server, tmp_path):
    staging_directory = tmp_path / ".sarscov2-ct.download/files"

    def kill_child():
        while (
            not any(part.stat().st_size >= 131_072 for part in staging_directory.glob("*.part"))
            and child.poll() is None
        ):
            time.sleep(0.01)
        child.kill()

    server.byte_limit, server.after_response = 150_000, kill_child
    code = (
        "import sys, pathlib; from second_opinion.datasets import download as d;"
        "d.fetch_file(d.RemoteFile(sys.argv[1], ''), pathlib.Path(sys.argv[2]))"
    )
    child = subprocess.Popen(
        [sys.executable, "-c", code, SOURCES["sarscov2-ct"].files[0].url, staging_directory / "a.zip"]
    )
    assert child.wait() < 0
    server.byte_limit, server.after_response = None, lambda: None
    assert len(load("sarscov2-ct", tmp_path).index) == 3
    assert server.ranges == [None, "bytes=131072-"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sha256": "0" * 64}, "expected SHA-256"),
        ({"member_hashes": {"a.png": "0" * 64}}, "no a.png with the expected"),
        ({"min_samples": 4}, "3 of 4 samples"),
    ],
)
def test_a_download_that_fails_verification_is_discarded(server, tmp_path, changes, message):
    server.declare_download(**changes)
    with pytest.raises(UserError, match=message):
        load("sarscov2-ct", tmp_path)
    assert not [file for file in tmp_path.rglob("a.*") if file.suffix != ".etag"]


def test_corruption_is_detected_without_a_known_hash(server, tmp_path):
    server.declare_download()
    server.body = server.body[:5000] + b"damage" + server.body[5006:]
    with pytest.raises(UserError, match="not a valid zip"):
        load("sarscov2-ct", tmp_path)


def test_the_md5_that_the_server_announces_is_checked(server, tmp_path):
    def announce_md5(content):
        server.announced_hash = f"crc32c=n03x6A==, md5={base64.b64encode(hashlib.md5(content).digest()).decode()}"

    server.declare_download()
    announce_md5(b"another file")
    with pytest.raises(UserError, match="expected MD5"):
        load("sarscov2-ct", tmp_path)
    announce_md5(server.body)
    assert len(load("sarscov2-ct", tmp_path).index) == 3


@pytest.mark.real_data
def test_covid_cts_patient_and_split_files_have_the_declared_hashes():
    files = [file for file in SOURCES["covid-ct"].files if file.unpack_to is None]
    assert len(files) == 8
    for file in files:
        assert hashlib.sha256((SHARED_DIRECTORY / "data/covid-ct" / file.name).read_bytes()).hexdigest() == file.sha256


def test_an_http_error_lists_the_alternatives(server, tmp_path):
    server.status, server.body = 403, b""
    with pytest.raises(UserError) as error_info:
        load("sarscov2-ct", tmp_path)
    for part in ("403", str(tmp_path / "sarscov2-ct"), "--profile demo"):
        assert part in str(error_info.value)


def test_a_mirror_is_tried_after_a_failure_and_is_verified(server, tmp_path):
    (valid_file,) = SOURCES["sarscov2-ct"].files
    mirrored = replace(
        valid_file, url=valid_file.url.replace("a.zip", "gone.zip"), sha256=None, mirrors=(valid_file.url,)
    )
    server.declare_download(files=(replace(mirrored, md5="0" * 32),))
    with pytest.raises(UserError, match=r"gone\.zip answered 404.*expected MD5"):
        load("sarscov2-ct", tmp_path)
    server.declare_download(files=(replace(mirrored, md5=hashlib.md5(server.body).hexdigest()),))
    assert len(load("sarscov2-ct", tmp_path).index) == 3
