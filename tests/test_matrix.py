"""`microbench operators`, on real QEMU."""

import csv
import io
import json
import re
import shlex
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from conftest import COMMAND
from msgspec.structs import replace
from rehearsal import BOARD, blank_board

import microbench
from microbench.reports.diffs import render_diff
from microbench.results import warnings

ADAPTER = Path(__file__).parent / "fixtures" / "negating_runtime.c"
SPEED, SMALL = "NEG.float32.speed", "NEG.float32.odd_length"


def register(config, **defines):
    """Each keyword names a runtime. Returns the options that select them."""
    config.write_text(
        "".join(
            f"[runtimes.{name}]\nadapter = '{ADAPTER}'\nflags = ['-D{define}']\narena = false\n"
            for name, define in defines.items()
        )
    )
    return [word for name in defines for word in ("--runtime", name)]


def verdicts(result):
    return {(run.runtime.name, run.probe.variant): run.probe.verdict for run in result.runs}


@pytest.fixture(scope="module")
def matrix(tmp_path_factory):
    """NEG on a runtime for each kind of outcome."""
    config = tmp_path_factory.mktemp("matrix") / "microbench.toml"
    kinds = ("right", "slow", "refuses", "wrong_late", "faults")
    register(config, **{kind: kind.upper() for kind in kinds})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MICROBENCH_CONFIG", str(config))
        return microbench.operators(kinds, only="NEG")


def as_runtime(matrix, kind):
    """One runtime's column, under a name that all share."""
    runs = (run for run in matrix.runs if run.runtime.name == kind)
    return microbench.Result(
        runs=tuple(replace(run, runtime=replace(run.runtime, name="mine")) for run in runs)
    )


def test_each_outcome_has_its_verdict_and_fails_nothing(matrix):
    assert {key: verdict for key, verdict in verdicts(matrix).items() if verdict != "right"} == {
        ("refuses", "speed"): "refused",
        ("refuses", "odd_length"): "refused",
        ("wrong_late", "speed"): "wrong",
        ("faults", "speed"): "crashes",
        ("faults", "odd_length"): "crashes",
    }
    assert not matrix.failed


def test_a_wrong_answer_or_a_hang_is_never_called_refused(cli, config):
    runtimes = register(config, a="WRONG", b="NO_OUTPUT", c="HANGS", d="FAILS", e="LEAKS")
    done = cli("operators", *runtimes, "--only", SMALL, "--timeout", 2, "--format", "json")
    found = [run["probe"]["verdict"] for run in json.loads(done.stdout)["runs"]]
    assert (done.returncode, found) == (0, ["wrong", "wrong", "crashes", "refused", "crashes"])


def test_an_adapter_that_does_not_compile_accuses_no_kernel_and_fails(cli, config):
    done = cli("operators", *register(config, broken="input=+"), "--only", SMALL)
    assert done.returncode == 1
    assert f"broken was not judged in {SMALL}" in done.stdout
    assert "did not compile" in " ".join(done.stdout.split())


def test_baseline_has_a_time_for_each_mac_and_the_flash_of_its_kernel():
    dense, add = microbench.operators(
        "baseline", only=["FULLY_CONNECTED.int8.speed", "SUB.float32.speed"]
    ).runs
    assert (dense.probe.work, dense.probe.work_unit) == (128 * 64, "MAC")
    assert (add.probe.work, add.probe.work_unit) == (12 * 12 * 16, "element")
    for run in (dense, add):
        assert run.memory.flash_parts["kernels"] <= run.probe.flash_added < run.memory.flash_runtime


def test_the_terminal_shows_totals_and_what_is_wrong(matrix):
    text = microbench.report(matrix)
    assert re.search(r"Right +2 +2 +0 +1 +0\nRefused +0 +0 +2 +0 +0\nWrong +0 +0 +0 +1 +0", text)
    assert f"wrong_late is wrong in {SPEED}." in text
    assert f"faults crashes in {SMALL}." in text
    assert max(map(len, text.splitlines())) <= 80


def test_each_cell_of_a_page_leads_to_its_cases(matrix):
    page = microbench.report(matrix, format="markdown")
    assert "[1 wrong, 1 right](#neg-float32)" in page
    cases = page.partition("### NEG float32")[2]
    assert "wrong_late, wrong: speed. " in cases
    assert "All are refused by refuses." in cases

    page = microbench.report(matrix, format="html")
    assert set(re.findall(r'href="#(.*?)"', page)) <= set(re.findall(r' id="(.*?)"', page))
    assert page.count('href="#neg-float32"') == 5


@pytest.mark.parametrize("format", ["markdown", "html"])
def test_a_warning_about_one_run_stands_with_its_case(matrix, format):
    warning = warnings.about_run(warnings.leak("right", 24), matrix.runs[0])
    page = microbench.report(replace(matrix, warnings=(warning,)), format)
    assert f"In speed: {warning.message[:20]}" in page


def test_only_right_kernels_are_timed_and_ranked(matrix):
    rows = list(csv.DictReader(io.StringIO(microbench.report(matrix, format="csv"))))
    rates = {row["runtime"]: float(row["time_for_each"]) for row in rows if row["time_for_each"]}
    assert set(rates) == {"right", "slow"}
    gaps = re.findall(
        r"NEG float32 \| (\w+) \| (\w+) \| (.*)x", microbench.report(matrix, "markdown")
    )
    assert [(*names, float(ratio)) for *names, ratio in gaps] == [
        ("slow", "right", pytest.approx(rates["slow"] / rates["right"], rel=0.01))
    ]


def test_junit_fails_the_wrong_and_crashing_cases(matrix):
    root = ElementTree.fromstring(microbench.report(matrix, format="junit"))
    assert [root.get(name) for name in ("tests", "failures", "skipped")] == ["10", "3", "2"]


def test_a_runtimes_name_stays_text(matrix):
    runs = (replace(run, runtime=replace(run.runtime, name="=<b>|x")) for run in matrix.runs[:1])
    result = microbench.Result(runs=tuple(runs))
    assert "<b>|" not in microbench.report(result, "html") + microbench.report(result, "markdown")
    assert ",'=<b>|x," in microbench.report(result, "csv")


@pytest.mark.parametrize(
    ("old", "new", "said", "status"),
    [
        ("right", "right", "No verdict or time has changed", 0),
        ("right", "wrong_late", "Newly wrong: NEG.float32 (speed).", 1),
        ("refuses", "wrong_late", "Newly wrong: NEG.float32 (speed).", 1),
        ("refuses", "faults", "Newly crashing: NEG.float32 (speed, odd_length).", 1),
        ("right", "refuses", "No longer supported: NEG.float32", 1),
        ("right", "slow", "Slower, instructions", 1),
        ("slow", "right", "Faster, instructions", 0),
        ("refuses", "right", "Newly supported: NEG.float32", 0),
        ("faults", "right", "Mended: NEG.float32", 0),
        ("faults", "faults", "Passed. Cases: 2 same", 0),
    ],
)
def test_a_diff_gates_a_release(matrix, old, new, said, status):
    difference = microbench.diff(as_runtime(matrix, old), as_runtime(matrix, new), {"time": 1})
    assert said in render_diff(difference, "table")
    assert difference.failed == bool(status)


def test_a_diff_pairs_no_case_with_another(cli, matrix):
    for name, run in zip(("old", "new"), as_runtime(matrix, "right").runs, strict=True):
        microbench.save(microbench.Result(runs=(run,)), f"{name}.json")
    done = cli("diff", "old.json", "new.json", "--fail-above", 1)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (
        1,
        "Failed. Cases: 1 added, 1 vanished",
    )


def test_a_saved_failure_has_the_right_outputs_and_fails_again(cli, config):
    runtimes = register(config, mine="WRONG_LATE")
    assert cli("operators", *runtimes, "--only", "NEG", "--save-failures", "bugs").returncode == 0
    (folder,) = Path("bugs").iterdir()
    assert folder.name == SPEED
    given, expected = np.load(folder / "input.npz"), np.load(folder / "expected.npz")
    assert np.array_equal(expected["output_0"], -given["input_0"])
    command = re.search(r"again: microbench (.*)", (folder / "README.txt").read_text())[1]
    again = cli(*shlex.split(command), "--format", "json", cwd=folder)
    assert json.loads(again.stdout)["runs"][0]["status"] == "wrong_output"


def test_a_stopped_matrix_resumes(cli):
    arguments = [
        "operators",
        "--runtime",
        "baseline",
        "--only",
        "RELU*.*.odd_length",
        "--jobs",
        "1",
    ]
    arguments += ["--output", "matrix.md"]
    journal = Path("matrix.md.partial")
    with subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (journal.exists() and journal.stat().st_size):
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert "--resume" in process.communicate(timeout=60)[1]
    done = cli(*arguments, "--resume")
    assert int(re.search(r"Kept (\d+) of 10 ", done.stderr)[1]) >= 1
    assert "### RELU6 int8" in Path("matrix.md").read_text()
    assert done.stdout.startswith("10 cases of 4 operators on qemu-m3")
    assert not journal.exists()


def test_it_runs_through_an_executor():
    class Counting(ThreadPoolExecutor):
        submitted = 0

        def submit(self, *arguments):
            self.submitted += 1
            return super().submit(*arguments)

    with Counting(1) as executor:
        result = microbench.operators("baseline", only="ADD.int8.relu", executor=executor)
    assert (executor.submitted, result.runs[0].probe.verdict) == (1, "right")


def test_it_runs_on_a_bench(config):
    with blank_board() as board:
        config.write_text(
            f"[benches.desk]\nboard = '{BOARD}'\nport = '{board.port}'\n"
            f"flash_command = {json.dumps(board.flash_command)}\n"
        )
        (run,) = microbench.operators("baseline", "desk", "RELU.int8.odd_length").runs
    assert (run.probe.verdict, run.time.unit) == ("right", "cycles")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--only", "SPLITV"], "use the nearest, 'SPLIT_V'"),
        (["--resume"], "give the same --output"),
        (["--output", "."], "is a folder"),
        (["--runtime", "basline"], "use the nearest, 'baseline'"),
    ],
)
def test_bad_arguments_are_refused_before_anything_runs(cli, arguments, said):
    done = cli("operators", *arguments)
    assert done.returncode == 2
    assert said in done.stderr


def test_a_runtime_with_no_build_for_the_board_refuses_nothing(cli, real_runtimes):
    runtime = real_runtimes("tf-micro-cmsis")
    done = cli("operators", *runtime, "--only", SMALL, "--board", "qemu-m0")
    assert (done.returncode, done.stdout) == (2, "")
    result = microbench.operators("tf-micro-cmsis", ["qemu-m0", "qemu-m4"], SMALL)
    assert [run.board.name for run in result.runs] == ["qemu-m4"]


def test_it_finds_onert_micros_uneven_split(real_runtimes):
    real_runtimes("onert-micro", "tf-micro")
    result = microbench.operators(["onert-micro", "tf-micro"], only="SPLIT_V.float32.*even")
    wrong = [key for key, verdict in verdicts(result).items() if verdict != "right"]
    assert wrong == [("onert-micro", "uneven")]


def test_luci_is_linked_with_its_shared_helpers_and_only_its_own_platforms_kernels(real_runtimes):
    real_runtimes("luci-interpreter")
    only = ["BROADCAST_TO.float32.inner_axis", "PAD*.float32.spatial"]
    runs = microbench.operators("luci-interpreter", only=only).runs
    assert [run.probe.verdict for run in runs] == ["refused", "right", "right"]
