"""A kill, a corrupt file, a full disk or a concurrent run loses no result."""

import gzip
import itertools
import multiprocessing
import os
import resource
import shutil
import signal
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from second_opinion import paths
from second_opinion.datasets import Cohort
from second_opinion.datasets.generated import generate_dataset
from second_opinion.evaluation import Published, Real, Study, SwarmSearchCV
from second_opinion.features import GLCM
from second_opinion.optimizers import GWO
from second_opinion.runtime import progress
from second_opinion.storage import cache, outputs
from second_opinion.storage.records import CorruptRecordError, Outcome, Record

# Each run is a new process with empty in-memory caches. The fork server imports the libraries once for all of them.
PROCESS_CONTEXT = multiprocessing.get_context("forkserver")
PROCESS_CONTEXT.set_forkserver_preload(["pytest", "second_opinion.evaluation.study", "second_opinion.features"])


class RunResult(NamedTuple):
    exit_code: int
    fit_count: int
    output: Any  # the trials' scores and the tables' hashes, or None if the run did not finish


def run_study(fault, environment, connection):
    """Run a search in a child process. It sends "fit" before each fit, and then its output."""
    os.environ.update(environment)

    def trace_calls(owner, name, kill_at):
        function, call_numbers = getattr(owner, name), itertools.count(1)

        def call(*arguments, **options):
            if next(call_numbers) == kill_at:
                os.kill(os.getpid(), signal.SIGKILL)
            connection.send(name)
            return function(*arguments, **options)

        setattr(owner, name, call)

    trace_calls(LogisticRegression, "fit", kill_at=20 if fault == "kill in search" else None)
    if fault == "kill in save":
        trace_calls(gzip, "compress", kill_at=2)
    if fault == "full disk":
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))
    search = SwarmSearchCV(LogisticRegression(), {"C": Real(1e-4, 1, log=True)}, GWO(4), n_trials=12)
    result = Study("toy", "demo").run("a", search, Cohort("mexico", columns=("age", "pneumonia")), Published())
    connection.send((result.tuning.trials["score"].tolist(), result.record.metadata["tables"]))


def start_run(fault=None):
    receiver, sender = PROCESS_CONTEXT.Pipe(duplex=False)
    with sender:
        process = PROCESS_CONTEXT.Process(target=run_study, args=(fault, dict(os.environ), sender))
        process.start()
    return process, receiver


def wait_for_run(run):
    (process, receiver), messages = run, []
    with receiver, suppress(EOFError):
        while True:
            messages.append(receiver.recv())
    process.join()
    output = next((message for message in messages if isinstance(message, tuple)), None)
    return RunResult(process.exitcode, messages.count("fit"), output)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    """The result of an uninterrupted run."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(paths.STORE_VARIABLE, str(tmp_path_factory.mktemp("store")))
        patch.setenv(progress.RELAY_VARIABLE, str(tmp_path_factory.mktemp("progress") / "lines"))
        result = wait_for_run(start_run())
    assert result.exit_code == 0
    return result


@pytest.mark.xdist_group("interruptions")
@pytest.mark.parametrize(
    ("fault", "exit_code"), [("kill in search", -signal.SIGKILL), ("kill in save", -signal.SIGKILL), ("full disk", 1)]
)
def test_the_next_run_resumes_and_gives_the_same_result(expected, fault, exit_code):
    interrupted, record_directory = wait_for_run(start_run(fault)), paths.make_store_subdirectory("records")
    assert (interrupted.exit_code, interrupted.output) == (exit_code, None)
    assert not list(record_directory.glob("[!.]*/trials.csv.gz"))
    assert bool(list(record_directory.glob(".*/"))) == (fault == "kill in save")
    resumed = wait_for_run(start_run())
    assert (resumed.exit_code, resumed.output) == (0, expected.output)
    assert interrupted.fit_count > 3
    assert resumed.fit_count <= expected.fit_count - interrupted.fit_count + 3  # the interrupted trial's folds
    assert not list(paths.make_store_subdirectory("running").glob("*.journal"))
    assert not list(record_directory.glob(".*/"))


def test_saving_a_record_keeps_the_draft_of_a_running_process(tmp_path):
    (live_draft := paths.make_draft_path(tmp_path / "other")).mkdir()
    Record.save(tmp_path / "record", Outcome({}), {})
    assert list(tmp_path.glob(".*/")) == [live_draft]


@pytest.mark.xdist_group("interruptions")
def test_concurrent_runs_agree_and_a_corrupt_record_is_named_and_replaced(expected, tmp_path):
    assert [wait_for_run(run).output for run in [start_run(), start_run()]] == [expected.output] * 2
    record_paths = paths.make_store_subdirectory("records").glob("*/record.json")
    (record_path,) = (path for path in record_paths if "best_score" in path.read_text())
    record_path.write_text(record_path.read_text().replace('"best_score": 0', '"best_score": 1'))
    assert wait_for_run(start_run()).output == expected.output
    assert f"The record {record_path.parent} is damaged" in (tmp_path / "progress.txt").read_text()
    assert Record.open(record_path.parent).details["best_score"] < 1


def zero_one_vector(path):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE vectors SET vector = zeroblob(length(vector)) WHERE rowid = 3")


def overwrite_file(path):
    path.write_bytes(b"junk" * 999)


def truncate_file(path):
    path.write_bytes(path.read_bytes()[:20_000])


@pytest.mark.parametrize("corrupt_cache", [zero_one_vector, overwrite_file, truncate_file])
def test_a_corrupt_cache_is_named_and_never_used(tmp_path, corrupt_cache):
    images = generate_dataset("covid-ct").pixels[:40]
    expected_features = GLCM().transform(images)
    (path,) = paths.make_store_subdirectory("features").glob("*.sqlite")
    corrupt_cache(path)
    assert np.array_equal(GLCM().transform(images), expected_features)
    assert f"the cache {path}" in (tmp_path / "progress.txt").read_text()


def test_the_cache_is_bounded_in_memory_and_on_disk(monkeypatch):
    monkeypatch.setattr(cache.memory, "MAX_BYTES", 100)
    for name in "abac":
        cache.get_or_compute((name,), name.upper, lambda _: 40)
    assert [cache.get((name,)) for name in "abc"] == ["A", None, "C"]

    monkeypatch.setattr(cache.disk, "MAX_BYTES", 2_500_000)
    for name in "abac":
        assert cache.load_or_compute(name, "key", [b"one"], lambda _: [bytes(1_000_000)]) == [bytes(1_000_000)]
        time.sleep(0.02)
    assert {file.name[0] for file in paths.make_store_subdirectory("features").glob("*.sqlite")} == {"a", "c"}


def test_a_disk_that_fills_between_two_files_leaves_the_previous_report_intact(tmp_path, monkeypatch):
    directory, write_bytes = tmp_path / "out", Path.write_bytes
    directory.mkdir()
    outputs.write_report(directory, "toy", "good", [{"kind": "report", "results": [{"value": 1}], "summary": {}}])
    expected_files = {file.name: file.read_bytes() for file in directory.iterdir()}

    def write_until_full(path, content):
        write_bytes(path, content[:3])
        if "summary" in path.name:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_until_full)
    with pytest.raises(OSError, match=r"No space left.*summary\.json"):
        outputs.write_report(directory, "toy", "new", [{"kind": "report", "results": [{"value": 2}], "summary": {}}])
    assert {file.name: file.read_bytes() for file in directory.iterdir()} == expected_files


def test_a_record_of_the_first_release_opens_only_if_complete(tmp_path):
    directory = shutil.copytree(Path(__file__).parents[1] / "compatibility/records/format-1", tmp_path / "record")
    record = Record.open(directory)
    assert record.metadata["format"] == 1
    assert (len(record.tables["predictions"]), set(record.tables)) == (800, {"predictions", "epochs"})
    (directory / "epochs.csv.gz").unlink()
    with pytest.raises(CorruptRecordError):
        Record.open(directory)
