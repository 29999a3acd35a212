"""What was written for the first release, or by it, still works. It is in fixtures/released."""

import pkgutil
import shutil
import subprocess
import sys
from pathlib import Path

from rehearsal import blank_board
from test_export import compile_project

import microbench

RELEASED = Path(__file__).parent / "fixtures/released"


def test_a_program_with_its_settings_suite_result_and_unfinished_run(tmp_path, monkeypatch):
    monkeypatch.setenv("MICROBENCH_CONFIG", str(RELEASED / "microbench.toml"))
    shutil.copy(RELEASED / "suite.json.partial", tmp_path)
    printed = subprocess.check_output(
        [sys.executable, RELEASED / "program.py", tmp_path], text=True
    )
    assert printed == (RELEASED / "printed.txt").read_text()


def test_no_module_hides_a_public_name():
    modules = {module.name for module in pkgutil.iter_modules(microbench.__path__)}
    assert modules.isdisjoint(microbench.__all__)


def test_its_result_knows_the_yardstick():
    runs = microbench.load(RELEASED / "suite.json").runs
    assert [run.runtime.is_yardstick for run in runs] == [True, False] * 2


def test_firmware_that_it_exported_is_still_measured_and_judged(compare):
    shutil.copytree(RELEASED / "export", "the export")
    with blank_board() as board:
        board.flash(compile_project("C"))
        (run,) = compare("sine.tflite", "--no-flash", "--port", board.port, "--runs", 1)["runs"]
    assert (run["status"], run["check"]["operators_checked"]) == ("ok", 3)
