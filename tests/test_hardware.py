"""The whole hardware path, rehearsed: a blank chip, a real gdb to flash it, and pyserial."""

import json
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from rehearsal import BOARD, OWN_BOARD, OWN_BOARD_SOURCE, blank_board, rfc2217_server
from toy import codes

import microbench

CYCLES_PER_INSTRUCTION = 168e6 * 128e-9
BASELINE = ("sine.tflite", "--runtime", "baseline", "--runs", "2")


def script(tmp_path, text):
    """The start of a command that runs this Python."""
    (tmp_path / "flash.py").write_text(f"import os, pathlib, subprocess, sys\n{text}")
    return shlex.join([sys.executable, str(tmp_path / "flash.py")])


@pytest.mark.parametrize("line", ["pty", "socket"])
def test_runtimes_in_turn_on_a_blank_board(line, compare):
    with blank_board(line) as board:
        result = compare("sine.tflite", "--board", BOARD, *board.options, "--runs", "3")
    emulated = compare("sine.tflite", "--board", "qemu-m4")["runs"]

    assert [run["runtime"]["name"] for run in result["runs"]] == ["baseline", "baseline-small"]
    for run, same_core in zip(result["runs"], emulated, strict=True):
        time = run["time"]
        assert (run["status"], time["unit"], len(time["samples"])) == ("ok", "cycles", 3)
        instructions = time["inference"] / CYCLES_PER_INSTRUCTION
        assert instructions == pytest.approx(same_core["time"]["inference"], abs=2)
        assert run["memory"] == same_core["memory"]
        assert 0x20000000 < run["board"].pop("arena_address") < 0x20020000
        # The emulator has no PLL, flash controller or DWT, so each fall-back is taken.
        facts = {"clock_hz": 16_000_000, "wait_states": 0, "caches": False, "counter": "systick"}
        assert run["board"].items() >= facts.items()
    assert "reset_clock" in codes(result)


def test_microseconds_are_withheld_when_the_host_times_another_clock(compare):
    with blank_board(repeatable=False) as board:  # SysTick runs at 168 MHz, not the stated 16
        result = compare(*BASELINE, "--board", BOARD, *board.options)
    (run,) = result["runs"]
    assert run["time"]["inference"] > 0
    assert run["time"]["microseconds"] is None
    assert "clock_mismatch" in codes(result)


def test_microseconds_follow_from_a_confirmed_clock(config, monkeypatch):
    config.write_text(OWN_BOARD)
    monkeypatch.setattr("microbench.measure.sequence.observed_clock_hz", lambda session: 167e6)
    with blank_board() as board:
        reach = {"port": board.port, "flash_command": board.flash_command}
        result = microbench.compare("sine.tflite", "own", "baseline", runs=1, **reach)
    time = result.runs[0].time
    assert time.microseconds == pytest.approx(time.inference / 168, abs=0.001)
    assert "clock_mismatch" not in [warning.code for warning in result.warnings]


def test_an_inference_of_over_32_bits_of_cycles(config, tmp_path, compare):
    (tmp_path / "spin.c").write_text("""
        #include "microbench_adapter.h"
        static float tensor;
        static unsigned calls;
        mb_status mb_setup(uint8_t *arena, size_t size) { return MB_OK; }
        void *mb_input(unsigned index) { return &tensor; }
        const void *mb_output(unsigned index) { return &tensor; }
        mb_status mb_invoke(void) {
          unsigned turns = ++calls == 2 && !MB_TRACE ? 10000000 : 1;
          __asm__ volatile("1: .rept 20; adds r0, #1; .endr; subs %0, #1; bne 1b"
                           : "+l"(turns) : : "r0", "cc");
          return MB_OK;
        }""")
    config.write_text(OWN_BOARD + '[runtimes.spin]\nadapter = "spin.c"\narena = false\n')
    np.save("one.npy", np.ones((1, 1), np.float32))
    given = ("--input", "one.npy", "--atol", "1", "--runs", "1", "--timeout", "300")
    with blank_board() as board:
        result = compare(
            "sine.tflite", "--runtime", "spin", "--board", "own", *board.options, *given
        )
    cycles = result["runs"][0]["time"]["inference"]
    assert cycles > 1 << 32
    assert cycles == pytest.approx(220e6 * CYCLES_PER_INSTRUCTION, rel=1e-4)


def test_two_jobs_on_one_bench_queue(config, tmp_path, compare):
    with blank_board() as board:
        flash = script(
            tmp_path,
            "with open('order', 'a') as log: log.write(f'{os.getppid()}\\n')\n"
            "subprocess.run(sys.argv[1:], check=True)",
        )
        config.write_text(
            f'{OWN_BOARD}[benches.left]\nboard = "own"\nport = "{board.port}"\n'
            f"flash_command = {json.dumps(f'{flash} {board.flash_command}')}\n"
        )
        with ThreadPoolExecutor() as pool:
            arguments = ("--board", "left", "--runs", "1", "--jobs", "2")
            jobs = [pool.submit(compare, "sine.tflite", *arguments) for _ in range(2)]
    runs = [run for job in jobs for run in job.result()["runs"]]
    assert [(run["board"]["name"], run["status"]) for run in runs] == [("left", "ok")] * 4
    flashers = (tmp_path / "order").read_text().split()
    assert len(flashers) == 8
    assert flashers[0::2] == flashers[1::2], "a case's two images are flashed with none between"


def test_a_later_failure_loses_no_finished_run_and_leaks_no_path(config, tmp_path, compare):
    config.write_text(OWN_BOARD)
    flash = script(
        tmp_path,
        "with open('count', 'a') as log: log.write('x')\n"
        "if os.path.getsize('count') > 2: sys.exit(f'Error: ann@lab cannot load {sys.argv[-1]}')\n"
        "subprocess.run(sys.argv[1:], check=True)",
    )
    with blank_board() as board:
        reach = ("--port", board.port, "--flash-command", f"{flash} {board.flash_command}")
        result = compare("sine.tflite", "--board", "own", *reach, "--jobs", "1", status=1)
    first, second = result["runs"]
    assert (first["status"], len(first["time"]["samples"])) == ("ok", 10)
    assert second["status"] == "error"
    assert 'failed with status 1 ("Error: lab cannot load image.elf")' in second["reason"]


def test_a_flasher_that_only_claims_success_is_caught(config, compare):
    config.write_text(OWN_BOARD)
    with blank_board() as board:
        compare(*BASELINE, "--board", "own", *board.options)
        arguments = ("sine.tflite", "--runtime", "baseline-small", "--board", "own")
        result = compare(*arguments, "--port", board.port, "--flash-command", "true", status=1)
    assert "stale image (baseline" in result["runs"][0]["reason"]
    assert result["runs"][0]["time"]["inference"] is None


def test_a_deaf_board_is_told_from_a_silent_one(config, tmp_path, compare):
    source = OWN_BOARD_SOURCE.read_text().replace("return byte;", "return byte & 0;")
    (tmp_path / "deaf.c").write_text(source)
    config.write_text(OWN_BOARD.replace(str(OWN_BOARD_SOURCE), "deaf.c"))
    with blank_board() as board:
        result = compare(*BASELINE, "--board", "own", *board.options, status=1)
    assert "does not hear the host" in result["runs"][0]["reason"]


def test_a_port_behind_an_rfc2217_server(config, compare):
    config.write_text(OWN_BOARD)
    with blank_board() as board, rfc2217_server(board.port) as url:
        compare(*BASELINE, "--board", "own", "--port", url, "--flash-command", board.flash_command)


def test_a_reset_command_starts_a_core_that_flashing_left_halted(config, compare):
    config.write_text(OWN_BOARD)
    with blank_board() as board:
        flash = board.flash_command.replace(
            "-ex 'monitor system_reset' -ex detach", "-ex disconnect"
        )
        commands = ("--flash-command", flash, "--reset-command", board.reset_command)
        compare(*BASELINE, "--board", "own", "--port", board.port, *commands)


@pytest.mark.parametrize("name", ["tf-micro", "luci-interpreter", "onert-micro"])
def test_real_runtimes_on_a_blank_board(name, real_runtimes, compare):
    chosen = real_runtimes(name)
    with blank_board() as board:
        (run,) = compare("sine.tflite", *chosen, "--board", BOARD, *board.options)["runs"]
    (same_core,) = compare("sine.tflite", *chosen, "--board", "qemu-m4")["runs"]
    # The emulator times only the first sample, and a heap runtime's later ones can differ.
    instructions = run["time"]["samples"][0] / CYCLES_PER_INSTRUCTION
    assert instructions == pytest.approx(same_core["time"]["inference"], abs=2)
    assert run["memory"] == same_core["memory"]
    assert [operator["op"] for operator in run["operators"]] == ["FULLY_CONNECTED"] * 3
