"""A paper's notebook as a researcher uses it: in a persistent kernel, with cells edited and run again."""

import re
import sys
import time

import nbformat
import pytest
from bs4 import BeautifulSoup
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import KernelManager

from second_opinion import paths
from support import make_offline_environment

pytestmark = pytest.mark.xdist_group("live kernel")

NOTEBOOK = nbformat.read(paths.NOTEBOOKS / "aco_alo_svm.ipynb", 4)
CELLS = [cell.source for cell in NOTEBOOK.cells if cell.cell_type == "code"]
# No assertion reads a figure or a duplicate pair, and they take most of the time.
SKIP_SLOW_STEPS = """
import pandas as pd
from second_opinion.audit import duplicates
from second_opinion.report import Report
Report.figure = lambda *args, **kwargs: None
pair_columns = [prefix + column for prefix in ("", "other_") for column in ("dataset", "sample", "label")]
duplicates.find_duplicate_pairs = lambda *args: pd.DataFrame(columns=pair_columns, dtype=str).assign(exact=False)
"""


class CurrentInterpreterKernelManager(KernelManager):
    kernel_spec = KernelSpec(argv=[sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"])


def find_cell_index(code):
    (index,) = [index for index, cell in enumerate(CELLS) if code in cell]
    return index


@pytest.fixture(scope="module")
def kernel_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("kernel")


@pytest.fixture(scope="module")
def run(kernel_directory):
    """Runs code in one kernel that has no data and no network, and returns the outputs that remain displayed."""
    environment = make_offline_environment() | {
        paths.STORE_VARIABLE: str(kernel_directory / "store"),
        paths.DATA_VARIABLE: str(kernel_directory / "data"),
        "IPYTHONDIR": str(kernel_directory / "ipython"),
        "PYTHONPATH": str(paths.ROOT / "lib"),
    }
    environment.pop("PYTEST_CURRENT_TEST", None)  # or the kernel would not capture what compiled code writes
    manager = CurrentInterpreterKernelManager()
    manager.start_kernel(env=environment, cwd=kernel_directory)
    client = manager.client()
    client.start_channels()

    def run(*cells, may_fail=False):
        outputs = {}

        def collect_output(message):
            kind, content = message["msg_type"], message["content"]
            output_id = content.get("transient", {}).get("display_id", len(outputs))
            if kind in ("stream", "error", "display_data", "execute_result") or output_id in outputs:
                outputs[output_id] = content

        for cell in cells:
            reply = client.execute_interactive(cell, output_hook=collect_output, timeout=300)["content"]
            assert may_fail or reply["status"] == "ok", "\n".join(reply["traceback"])
        return list(outputs.values())

    try:
        client.wait_for_ready(120)
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def get_stream_text(outputs, stream="stdout"):
    return "".join(output["text"] for output in outputs if output.get("name") == stream)


def get_displayed_texts(outputs):
    """The text of each table and paragraph."""
    bundles = [output.get("data", {}) for output in outputs]
    texts = [data.get("text/html") or data.get("text/markdown") for data in bundles]
    return [BeautifulSoup(f"<div>{text}</div>", "html.parser").get_text(" ") for text in texts if text]


@pytest.fixture(scope="module")
def outputs_by_pass(run):
    """The notebook's outputs from its settings on: as written, after an edit to them, and edited in a new study."""
    edit_index, end_index = find_cell_index("PAPER.make_settings("), find_cell_index("report.finish()")
    setup = [CELLS[0], 'profile, seeds, trials, epochs = "demo", 1, 6, 3', SKIP_SLOW_STEPS, *CELLS[1:edit_index]]
    edited_cell = CELLS[edit_index].replace("trials=trials", 'trials=trials, kernel="sigmoid"')
    edited_cells = [edited_cell, *CELLS[edit_index + 1 : end_index]]
    original = run(*setup, *CELLS[edit_index:end_index])
    run("original = result")
    edited = run(*edited_cells)
    state = get_stream_text(run("print(result.previous is original, result.estimator['svm'].kernel)"))
    run(*setup)
    return {"original": original, "edited": edited, "new_study": run(*edited_cells), "state_after_edit": state}


def test_after_an_edit_only_the_new_models_evidence_is_displayed(outputs_by_pass):
    original, edited, new_study = (
        get_displayed_texts(outputs_by_pass[name]) for name in ("original", "edited", "new_study")
    )
    checklists = [[text for text in texts if "In our rebuild" in text][-1] for texts in (original, new_study)]
    assert checklists[0] != checklists[1], "the edit must change the evidence, or stale evidence could not be seen"
    assert edited == new_study


def test_an_edit_keeps_the_old_result_and_logs_the_change(outputs_by_pass, run):
    assert outputs_by_pass["state_after_edit"] == "True sigmoid\n"
    assert re.search(r"aco_alo_svm on ct has changed: .*\.previous", get_stream_text(outputs_by_pass["edited"]))
    assert "has changed" not in get_stream_text(outputs_by_pass["original"]) + get_stream_text(
        outputs_by_pass["new_study"]
    )
    assert get_stream_text(run("print(result.previous)")) == "None\n", (
        "a new study must share no result with the old one"
    )


def test_tensorflows_log_messages_are_not_displayed(outputs_by_pass, run):
    assert get_stream_text(run("import sys; print('tensorflow' in sys.modules)")) == "True\n"
    assert get_stream_text(outputs_by_pass["original"] + outputs_by_pass["edited"], "stderr") == ""
    assert "native" in get_stream_text(run("import os, time; os.write(2, b'native'); time.sleep(0.5)"), "stderr")


def test_a_progress_bar_is_displayed_and_then_cleared(run):
    start = "from second_opinion.runtime import progress\nouter = progress.make_progress_bar('splits', 3, delay=0)"
    interrupt = (
        "with outer, progress.make_progress_bar('epochs', 9, delay=0) as inner:\n"
        "    inner.update()\n    raise KeyboardInterrupt"
    )
    (open_bar,) = run(start)
    assert "splits" in open_bar["data"]["text/plain"]
    run("outer.close()")
    closed_bar, error = run(start, interrupt, may_fail=True)
    assert (closed_bar["data"], error["ename"]) == ({"text/plain": ""}, "KeyboardInterrupt")


def test_with_no_data_and_no_network_a_change_fails_quickly_with_remedies(run, kernel_directory):
    search_index = find_cell_index("def run_reading")
    run(CELLS[0], "trials = 7", *CELLS[1:search_index])
    start_time = time.perf_counter()
    *_, error = run(CELLS[search_index], may_fail=True)
    assert time.perf_counter() - start_time < 10
    assert error["traceback"] == [error["evalue"]]
    for remedy in ("Kaggle", str(kernel_directory / "data" / "multiclass-ct"), paths.DATA_VARIABLE, 'profile = "demo"'):
        assert remedy in error["evalue"]
