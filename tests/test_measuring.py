"""The figures are exact, checked against code whose cost is known."""

import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy import MODEL, by_name, codes, register

from microbench.measure.arena import smallest_working
from microbench.support import cache


@pytest.mark.parametrize("board", ["qemu-m0", "qemu-m3", "qemu-m33", "qemu-m55"])
def test_a_loop_of_known_length_is_counted_exactly(compare, config, board):
    rounds = {"one": 1, "two": 2, "past_systick": 3_000_001}
    options = register(config, **{name: f"SPIN={count}" for name, count in rounds.items()})
    runs = by_name(compare(MODEL, "--board", board, "--runs", 3, *options))
    for name, count in rounds.items():
        run, extra = runs[name], 2 * (count - 1)
        assert run["time"]["samples"] == [runs["one"]["time"]["inference"] + extra] * 3
        assert run["operators"][0]["time"] == runs["one"]["operators"][0]["time"] + extra
        assert run["operators"][1]["time"] == runs["one"]["operators"][1]["time"]


def test_counts_stay_exact_across_the_wrap_of_the_32_bit_timer(compare, config, tmp_path):
    rounds = 700_000_000  # the timer wraps after 1.34 billion instructions
    options = register(config, short="SPIN=1", long=f"SPIN={rounds}")
    (tmp_path / "one.bin").write_bytes(bytes(16))
    runs = by_name(compare(MODEL, "--input", "one.bin", "--atol", 0, "--timeout", 500, *options))
    short, long = runs["short"], runs["long"]
    assert long["time"]["inference"] - short["time"]["inference"] == 2 * (rounds - 1)
    assert long["operators"][0]["time"] - short["operators"][0]["time"] == 2 * (rounds - 1)


@pytest.mark.parametrize(("define", "status"), [("LEAK=24", 0), ("WRONG=0", 1), ("FAULT=3", 1)])
def test_a_spare_core_changes_nothing(compare, config, define, status):
    options = (MODEL, *register(config, toy=define), "--jobs")
    assert compare(*options, 1, status=status) == compare(*options, 2, status=status)


def test_the_probe_adds_nothing(compare, config, tmp_path):
    register(config)
    (tmp_path / "bare.c").write_text(
        '#include "microbench_adapter.h"\n'
        "static float data[4];\n"
        "mb_status mb_setup(uint8_t *arena, size_t size) { return MB_OK; }\n"
        "__attribute__((naked)) mb_status mb_invoke(void) {\n"
        '  __asm__("nop; nop; nop; movs r0, #0; bx lr"); }\n'
        "void *mb_input(unsigned i) { return data; }\n"
        "const void *mb_output(unsigned i) { return data; }\n"
    )
    config.write_text('[runtimes.bare]\nadapter = "bare.c"\n')
    (tmp_path / "zeros.bin").write_bytes(bytes(16))
    (run,) = compare(MODEL, "--runtime", "bare", "--input", "zeros.bin", "--atol", 0)["runs"]
    assert run["time"]["inference"] == 5
    assert run["memory"]["static_ram"] == 16
    assert run["memory"]["heap_peak"] == 0
    assert run["memory"]["flash_runtime"] < 64
    assert run["operators"] == []
    assert {"operators", "memory.arena_minimum"} <= set(run["not_measured"])


def test_watching_the_heap_costs_the_operator_nothing(cli, config):
    options = register(config, toy="ALLOCATE=100")
    (run,) = json.loads(cli("profile", MODEL, *options, "--format", "json").stdout)["runs"]
    counted = sum(stack["self"] for stack in run["stacks"] if stack["operator"] == [0, 1])
    assert abs(run["operators"][1]["time"] - counted) <= 8  # the instructions around the hooks


def test_heap_stack_and_leaks(compare, config):
    options = register(
        config,
        plain="",
        heap="ALLOCATE=5000",
        stack="STACK=3000",
        leak="LEAK=24",
        once="GROWS_ONCE",
    )
    result = compare(MODEL, *options)
    memory = {name: run["memory"] for name, run in by_name(result).items()}
    assert (memory["plain"]["allocations"], memory["heap"]["allocations"]) == (1, 2)
    assert 5000 <= memory["heap"]["heap_peak"] - memory["plain"]["heap_peak"] <= 5016
    before, during = (op["live_bytes"] for op in by_name(result)["heap"]["operators"])
    assert 5000 <= during - before <= 5016
    assert 3000 <= memory["stack"]["stack_peak"] <= 3000 + memory["plain"]["stack_peak"]
    assert 24 <= memory["leak"]["leak"] <= 40
    assert memory["plain"]["leak"] == memory["heap"]["leak"] == memory["once"]["leak"] == 0
    assert [w["runtime"] for w in result["warnings"] if w["code"] == "leak"] == ["leak"]
    assert memory["plain"]["arena_used"] is None


def test_the_smallest_arena_is_found_through_hangs_faults_and_overruns(compare, config):
    options = register(config, setup="ARENA=1001", inference="ARENA=100 SCRATCH=117")
    runs = by_name(compare(MODEL, *options))
    assert runs["setup"]["memory"]["arena_used"] == 500
    assert runs["setup"]["memory"]["arena_minimum"] == 1001
    assert runs["inference"]["memory"]["arena_minimum"] == 117


@pytest.mark.parametrize("board", ["qemu-m0", "qemu-m3", "qemu-m33"])
def test_an_arena_that_is_never_checked_gets_its_true_size(compare, config, board):
    far = 9000 if board == "qemu-m0" else 3_000_000
    offsets = {"near": 40, "middle": 5000, "far": far}
    runtimes = {name: f"PLANNED_AT={offset}" for name, offset in offsets.items()}
    runs = by_name(compare(MODEL, "--board", board, *register(config, **runtimes)))
    assert {name: run["memory"]["arena_minimum"] - 4 for name, run in runs.items()} == offsets


def test_bytes_count_where_they_lie_whatever_their_section_is_called(compare, config):
    options = register(
        config,
        plain="",
        bss='SECTION=".bss.big"',
        named='SECTION=".tensor_arena"',
        noinit='SECTION=".noinit"',
        data="NAMED_DATA",
        constants="NAMED_CONSTANTS",
    )
    memory = {name: run["memory"] for name, run in by_name(compare(MODEL, *options)).items()}

    def more(name, figure):
        return memory[name][figure] - memory["plain"][figure]

    for name in ("bss", "named", "noinit"):
        assert 50_000 <= more(name, "static_ram") <= 50_016
        assert more(name, "flash_runtime") < 500
    assert 1001 <= more("data", "static_ram") <= 1016
    assert 1001 <= more("data", "flash_runtime") < 1500
    assert more("constants", "static_ram") <= 4
    assert 50_000 <= more("constants", "flash_runtime") < 50_100
    for each in memory.values():
        assert sum(each["flash_parts"].values()) == each["flash_runtime"]


def test_a_note_in_the_log_is_no_error(compare, config):
    result = compare(MODEL, *register(config, toy="LOG_NOTE"))
    assert result["runs"][0]["log"] == ["just saying"]
    assert not codes(result)


@given(st.integers(0, 10**6), st.integers(0, 2 * 10**6), st.integers(0, 10**6))
def test_the_search_finds_any_threshold_in_few_tries(threshold, guess, spare):
    tried = []

    def works(size):
        tried.append(size)
        return size >= threshold

    assert smallest_working(works, guess, threshold + spare) == threshold
    assert len(tried) <= 30
    assert min(tried, default=0) >= 0


@pytest.mark.parametrize("board", ["qemu-m0", "qemu-m4"])
def test_the_harness_takes_nothing_from_a_library(compare, board, tmp_path, monkeypatch):
    """Otherwise its library code would be counted as the runtime's."""
    monkeypatch.setenv("MICROBENCH_CACHE", str(tmp_path / "cache"))
    compare("sine_int8", "--runtime", "baseline", "--board", board)
    objects = cache.folder().glob("*.harness.o")
    plain = [path for path in objects if b"mb_trace_" not in path.read_bytes()]
    assert len(plain) >= 10
    listing = subprocess.check_output(["arm-none-eabi-nm", "-u", *plain], text=True)
    needed = {line.split()[-1] for line in listing.splitlines() if " U " in line}
    assert "mb_invoke" in needed
    assert {name for name in needed if not name.startswith("mb_")} == set()
