"""Estimates on a named chip, on programs whose cost can be worked out by hand."""

import csv
import io
import re
import shutil

import numpy as np
import pytest
from toy import MODEL, by_name, codes, register, warned

import microbench
from microbench.board.chips import built_in_chips
from microbench.board.cores import CORES
from microbench.results.durations import milliseconds, slowest_duration
from microbench.support.quantities import Duration, parse_frequency, parse_size, parse_time

BARE = 'core = "m3"\nclock_mhz = 100\nflash = "1M"\nram = "256K"\nflash_width = 16\n'
WAITS = "wait_states = [[50, 0], [100, 5]]\n"


def describe(config, **chips):
    with config.open("a") as file:
        file.writelines(f"\n[chips.{name}]\n{table}\n" for name, table in chips.items())
    return [word for name in chips for word in ("--chip", name)]


def estimates(result):
    return {(r["board"]["name"], r["runtime"]["name"]): r["estimate"] for r in result["runs"]}


def words(text):
    return " ".join(text.split())


def test_a_loop_costs_what_each_core_takes_for_it(compare, config):
    """A round is a subtraction and a taken branch, which the M7 predicts and issues together."""
    rounds = {"m0": 4, "m0plus": 3, "m3": 3, "m33": 3, "m7": 1}
    boards = [word for core in rounds for word in ("--board", f"qemu-{core}")]
    options = register(config, short="SPIN=11", long="SPIN=1011")
    found = estimates(compare(MODEL, *boards, "--clock", "120MHz", *options))
    for core, cycles in rounds.items():
        short, long = (found[f"qemu-{core}", name] for name in ("short", "long"))
        assert long["cycles"] - short["cycles"] == 1000 * cycles, core
        assert long["cycles_low"] < long["cycles"] < long["cycles_high"]
        assert long["milliseconds"] == pytest.approx(long["cycles"] / 120_000)
        assert (long["chip"], long["evidence"]) == (None, "not checked")


def test_weights_wait_for_the_flash_unless_the_cache_holds_them(cli, compare, config):
    options = register(config, small="WEIGHTS=2048", large="WEIGHTS=65536")
    cache = "data_cache = { size = 8192, line = 16, ways = 2 }"
    options += describe(config, bare=BARE + WAITS, cached=BARE + WAITS + cache)
    result = compare(MODEL, *options)
    waited = {key: estimate["weight_cycles"] for key, estimate in estimates(result).items()}
    # Without a cache each word waits, and with one each line. tanhf reads a few constants too.
    assert waited["bare", "large"] == pytest.approx(65536 / 4 * 5, rel=0.01)
    assert waited["cached", "large"] == pytest.approx(65536 / 16 * 5, rel=0.01)
    assert waited["cached", "small"] < 50

    for run in result["runs"]:
        estimate, (add, tanh) = run["estimate"], [each["estimate"] for each in run["operators"]]
        assert sum(estimate["parts"].values()) == estimate["cycles"]
        assert add["cycles"] + tanh["cycles"] == pytest.approx(estimate["cycles"], rel=0.1)
        if (run["board"]["chip"], run["runtime"]["name"]) == ("cached", "large"):
            assert tanh["parts"]["cache misses"] == pytest.approx(65536 / 16 * 5, rel=0.02)
            assert tanh["cycles_low"] < tanh["cycles"] < tanh["cycles_high"]
            assert add["parts"]["cache misses"] < 100


def test_an_estimate_repeats_exactly(compare, config):
    """This chip's cache replaces lines at random, and the weights are many times its size."""
    options = [MODEL, *register(config, toy="WEIGHTS=1000000"), "--chip", "stm32h743"]
    first = compare(*options)
    assert all(compare(*options) == first for _ in range(2))


def test_wait_states_follow_the_clock(compare, config):
    options = register(config, toy="WEIGHTS=2048") + describe(config, bare=BARE + WAITS)
    fast, slow = (compare(MODEL, *options, *more)["runs"][0] for more in ([], ["--clock", "50MHz"]))
    assert [run["estimate"]["wait_states"] for run in (fast, slow)] == [5, 0]
    assert slow["estimate"]["cycles"] == fast["estimate"]["parts"]["core"]
    assert slow["estimate"]["clock_hz"] == 50_000_000


def test_code_waits_unless_it_is_prefetched_or_cached(compare, config):
    options = register(config, short="STRAIGHT=800", long="STRAIGHT=8800")
    options += describe(
        config,
        bare=BARE + WAITS,
        prefetching=BARE + WAITS + "prefetch = true",
        cached=BARE + WAITS + "code_cache = { size = 32768, line = 16 }",
    )
    found = estimates(compare(MODEL, *options))
    extra = {
        chip: found[chip, "long"]["cycles"] - found[chip, "short"]["cycles"]
        for chip in ("bare", "prefetching", "cached")
    }
    # Eight instructions fill a line, and take longer than the next takes to arrive.
    expected = {"bare": 8000 + 1000 * 5, "prefetching": 8000, "cached": 8000}
    assert extra == pytest.approx(expected, rel=0.02)


def test_tensors_leave_tightly_coupled_memory_when_they_outgrow_it(compare, config):
    options = register(config, small="TENSOR=32768", large="TENSOR=262144")
    found = estimates(compare(MODEL, "--chip", "stm32h743", *options))
    assert found["stm32h743", "small"]["parts"]["cache misses"] < 200  # a new path in tanhf
    lines, cycles_each = 262144 / 32, 7 * 2  # the bus runs at half of the core's clock
    missed = found["stm32h743", "large"]["parts"]["cache misses"]
    assert missed == pytest.approx(lines * cycles_each, rel=0.1)


def test_an_unaligned_load_costs_on_the_m3_and_faults_on_the_m0_plus(compare, config):
    options = register(config, even="UNALIGNED=4", half="UNALIGNED=2", odd="UNALIGNED=1")
    runs = by_name(compare(MODEL, "--clock", "64MHz", *options))
    even, half, odd = (runs[name]["estimate"]["cycles"] for name in ("even", "half", "odd"))
    assert (half - even, odd - even) == (1000, 2000)
    runs = by_name(compare(MODEL, "--chip", "pico", *options, status=1))
    assert [runs[name]["status"] for name in ("even", "half")] == ["ok", "fault"]


def test_the_chips_memory_decides_what_fits(cli, compare, config):
    options = register(config, toy="TENSOR=200000")
    options += ["--chip", "nucleo-f446re", "--chip", "nRF52840 DK", "--chip", "nRF52840"]
    small, large = compare(MODEL, *options, status=1)["runs"]
    assert (small["board"]["name"], small["status"]) == ("stm32f446", "does_not_fit")
    short = small["memory"]["ram_total"] - 131_072
    assert small["reason"].startswith(f"It is {short:,} bytes of RAM over stm32f446's 131,072.")
    assert "optimize" not in small["reason"]  # it could save 16 bytes
    assert (large["estimate"]["chip"], large["status"]) == ("nrf52840", "ok")


def test_a_limit_that_is_missed_by_one_says_so_in_the_singular(compare, config):
    options = register(config, toy="SPIN=1")
    (run,) = compare(MODEL, *options)["runs"]
    limit = run["memory"]["ram_total"] - 1
    (run,) = compare(MODEL, *options, "--max-ram", limit, status=1)["runs"]
    assert run["reason"].startswith(f"It is 1 byte of RAM over the limit of {limit:,}.")


def test_a_deadline_is_judged_on_the_slowest_input(cli, compare, config):
    options = [*register(config, toy="SPIN=1 SLOW_IF_NEGATIVE=100000"), "--input", "x.npy"]
    np.save("x.npy", np.float32([[1] * 4, [1] * 4, [-1] * 4, [0.5] * 4]))
    (run,) = compare(MODEL, *options, "--max-time", "100000", status=1)["runs"]
    time = run["time"]
    assert time["worst"] - time["inference"] == pytest.approx(200_000, abs=100)
    assert run["limits"][0]["headroom"] == 100_000 - time["worst"]

    options += ["--chip", "nrf52840", "--max-time"]
    (run,) = compare(MODEL, *options, "2ms", status=1)["runs"]  # the slow input takes about 5
    assert run["estimate"]["milliseconds_high"] < 0.2
    assert (run["status"], "over the deadline of 2.00 ms" in run["reason"]) == (
        "does_not_fit",
        True,
    )
    done = cli("compare", MODEL, *options, "0.02 s")
    assert (done.returncode, "slowest input" in done.stdout) == (0, True)


@pytest.mark.parametrize(("share", "status"), [(0.97, 1), (1.03, 0)])
def test_a_range_across_the_deadline_is_too_close_to_tell(cli, compare, config, share, status):
    options = [MODEL, *register(config, toy="SPIN=100000"), "--chip", "nrf52840"]
    best = compare(*options)["runs"][0]["estimate"]["milliseconds"]
    options += ["--max-time", f"{best * share:.3f}ms"]
    result = compare(*options, status=status)
    (run,) = result["runs"]
    assert (run["status"], run["limits"][-1]["too_close"]) == ("ok", True)
    assert "too_close" in codes(result)
    assert "too close to tell" in cli("compare", *options).stdout


def test_a_deadline_that_cannot_be_judged_does_not_pass(compare, tmp_path, monkeypatch):
    (tmp_path / "qemu-system-arm").symlink_to(shutil.which("qemu-system-arm"))
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("CC", "no-such-compiler")
    (run,) = compare(
        "sine", "--runtime", "baseline", "--chip", "pico", "--max-time", "1s", status=1
    )["runs"]
    assert (run["status"], "C compiler" in run["reason"]) == ("error", True)


def test_one_table_says_which_chip_meets_the_limits(cli):
    chips = ["--chip", "nrf52840", "--chip", "stm32h743", "--chip", "rp2040"]
    done = cli("compare", "sine", *chips, "--max-time", "20us")
    assert done.returncode == 1
    assert words(done.stdout).startswith(
        "No real runtime ran, only the built-in baseline. stm32h743 meets"
    )
    lines = [words(line) for line in done.stdout.splitlines()]
    verdicts = [line for line in lines if line.startswith("baseline ") and "%" in line]
    assert [line.rpartition("% ")[2] for line in verdicts] == ["meets limits", *["too slow"] * 2]
    assert re.search(r"nrf52840, against silicon: \d+% off on average", words(done.stdout))


def test_a_suite_takes_chips_and_durations(cli, tmp_path):
    (tmp_path / "suite.toml").write_text(
        'models = ["sine.tflite"]\nruntimes = ["baseline"]\nchips = ["pico", "stm32h743"]\n'
        'max_time = "1s"\n[[budget]]\nboard = "pico"\nmax_time = "0.1 ms"\n'
    )
    assert cli("run", "suite.toml", "--output", "out.json").returncode == 1
    pico, h743 = microbench.load("out.json").runs
    assert (pico.status, pico.limits[-1].limit) == ("does_not_fit", 100)
    assert (h743.status, h743.limits[-1].limit) == ("ok", 1_000_000)
    rows = list(csv.DictReader(io.StringIO(cli("report", "out.json", "--format", "csv").stdout)))
    assert int(rows[0]["estimate_core"]) == pico.estimate.parts["core"]
    assert int(rows[2]["estimate_cycles"]) == pico.operators[0].estimate.cycles


def test_weights_that_outgrow_the_cache_are_a_finding(cli, config):
    config.write_text('[chips.tiny]\nlike = "rp2350"\ncache = { size = 512, line = 8 }')
    text = words(cli("compare", "sine", "--chip", "tiny").stdout)
    assert "outgrow tiny's cache of 512" in text
    assert "on chips with this core" in text
    assert "outgrow" not in cli("compare", "sine", "--chip", "rp2350").stdout


@pytest.mark.parametrize(
    ("table", "arguments", "message"),
    [
        ("", "--chip nrf52480", "spelling is 'nrf52840'); `microbench chips`"),
        ("", "--chip nrf52840 --clock 128MHz", "64 MHz at most"),
        ("", "--board pico", "give --chip pico"),
        ("", "--chip qemu-m4", "give --board qemu-m4"),
        ("", "--max-time 50ms", "name a chip with --chip"),
        ("", "--chip pico --max-time 50m", "like 50ms"),
        ('[chips.mine]\nlike = "pico"', "--chip mine", "built-in chip for `like`"),
        ('[chips.mine]\nlike = "rp2040"\nclock_mhz = 400', "--chip mine", "must reach the clock"),
        ('[chips.mine]\nlike = "rp2040"\ncore = "m9"', "--chip mine", "`core` must be one of"),
        ('[chips.mine]\nlike = "rp2040"\nrom = 5', "--chip mine", "unknown key 'rom'"),
        ('[chips.mine]\nlike = "rp2040"\ncache = {size=100, line=8}', "--chip mine", "multiple of"),
        ('[chips.rp2040]\nlike = "rp2350"', "--chip pico", "built-in chip's name"),
    ],
)
def test_mistakes_are_refused_before_anything_runs(cli, config, table, arguments, message):
    config.write_text(table)
    done = cli("compare", "sine", *arguments.split())
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize(
    ("text", "time"),
    [
        *[
            (text, Duration(50_000))
            for text in ("50ms", "50 MS", ".05s", "50,000us", "50000\u00b5s")
        ],
        ("1,000,000", 1_000_000),
        *[(text, None) for text in ("1,5ms", "0,050s", "50m", "1.5", "0ms", "-1ms", "ms", "")],
    ],
)
def test_deadlines_as_people_write_them(text, time):
    assert (parse_time(text), type(parse_time(text))) == (time, type(time))


def test_a_mark_that_would_be_misread_makes_no_size_or_frequency():
    assert [parse_size(text) for text in ("65,536", "0.500M", "64.0")] == [65536, 1 << 19, 64]
    assert parse_frequency("14.746MHz") == 14_746_000
    assert [parse_size("0,500M"), parse_size("65.536"), parse_frequency("0,125GHz")] == [None] * 3


def test_chips_are_listed_with_their_sources_and_evidence(cli):
    listing = cli("chips").stdout
    for chip in microbench.chips():
        assert chip.sources and f"\n{chip.name} " in listing
    assert "not checked" in next(line for line in listing.splitlines() if "apollo510" in line)
    assert "8 wait states" in words(cli("chips", "openmv-h7").stdout)


def test_a_board_and_its_chip_agree():
    boards = {board.name: board for board in microbench.boards()}
    for chip in built_in_chips().values():
        for board in (boards[name] for name in chip.entry.boards if name in boards):
            assert (board.core, board.flash) == (CORES[chip.entry.core].name, chip.entry.flash)


def test_a_bare_deadline_on_a_chip_is_a_count_and_says_so(compare):
    arguments = ("sine.tflite", "--runtime", "baseline", "--chip", "nrf52840", "--max-time")
    (warning,) = warned(compare(*arguments, "200", status=1), "deadline_is_a_count").values()
    assert "200ms" in warning
    assert not warned(compare(*arguments, "200ms"), "deadline_is_a_count")


def test_a_close_call_shows_the_range_that_it_was_judged_by():
    # Soft float is far quicker on zeros, and the second sample is the timed one.
    given = {"runtimes": "baseline", "chips": "rp2040", "input": [[1.5], [0], [2.5]]}
    span = slowest_duration(microbench.compare("sine.tflite", **given).runs[0])
    result = microbench.compare("sine.tflite", **given, max_time=f"{span.high - 2:.0f}us")
    text = words(microbench.report(result))
    assert "too close" in text
    assert f"range {milliseconds(span.low)}-{milliseconds(span.high)}" in text
