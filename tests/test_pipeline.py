"""One path for every command, with nothing hidden, and plain messages when its tools fail."""

import json
import logging
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import msgspec
import numpy as np
import pytest
from conftest import COMMAND
from model_builder import dense_chain
from test_registry import M3, archive
from toy import ADAPTER, MODEL, by_name, register

import microbench
from microbench.board.hardware import Hardware
from microbench.support import host_worker, processes
from microbench.support.files import BUNDLED_MODELS
from microbench.support.text import without_folders

ROOT = Path(__file__).parents[1]
ONE_CASE = 'models = ["sine.tflite"]\nruntimes = ["baseline"]\nboards = ["qemu-m3"]\n'


def test_one_case_gives_the_same_run_on_every_path(cli):
    distributed = pytest.importorskip("distributed")
    np.save("in.npy", np.float32([[0.5], [1.5], [3]]))
    cli("compare", "sine", "--runtime", "baseline", "--input", "in.npy", "--save-outputs", "out")
    (expected,) = map(str, Path("out").iterdir())
    keys = {"input": "in.npy", "expected": expected, "clock": "64MHz", "runs": 2, "max_ram": "4K"}
    lines = "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
    Path("plain.toml").write_text(ONE_CASE + lines)
    Path("profiled.toml").write_text(f"{ONE_CASE}{lines}profile = true\n")
    alone = microbench.compare("sine.tflite", "qemu-m3", "baseline", **keys)
    profiled = microbench.profile("sine.tflite", "qemu-m3", "baseline", **keys)
    assert alone.runs[0].estimate == profiled.runs[0].estimate is not None
    assert profiled.runs[0].functions
    assert microbench.run("plain.toml", "result.json") == alone
    assert microbench.run("profiled.toml", "result.json") == profiled
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster:
        there = {"scheduler": cluster.scheduler_address}
        assert microbench.compare("sine.tflite", "qemu-m3", "baseline", **keys, **there) == alone
        assert microbench.run("profiled.toml", "result.json", **there) == profiled


def test_a_suite_gives_options_to_the_models_that_match(cli):
    np.save("int8.npy", np.int8([[5], [-100]]))
    Path("suite.toml").write_text(
        ONE_CASE.replace('"sine.tflite"', '"sine", "sine_int8"')
        + 'seed = 4\n[[options]]\nmodel = "*_int8"\ninput = "int8.npy"\nprofile = true\n'
    )
    runs = microbench.run("suite.toml", "result.json").runs
    assert [(r.check.seed, r.check.inputs, bool(r.functions)) for r in runs] == [
        (4, 6, False),
        (None, 2, True),
    ]
    Path("suite.toml").write_text(f'{ONE_CASE}input = "gone.npy"\n')
    assert (
        "input: There is no input data at gone.npy"
        in cli("run", "suite.toml", "-o", "r.json").stderr
    )


def test_resuming_counts_what_it_kept_and_sees_a_change_deep_in_the_inputs(cli):
    Path("wide.tflite").write_bytes(dense_chain(1, width=40))
    Path("suite.toml").write_text(ONE_CASE.replace("sine", "wide") + 'input = "in.npy"\n')
    inputs = np.random.default_rng(0).random((2, 40), np.float32)

    def kept():
        np.save("in.npy", inputs)
        return cli("run", "suite.toml", "-o", "result.json", "--resume").stderr

    assert "Kept 0 of 1 cases" in kept()
    assert "Kept 1 of 1 cases" in kept()
    inputs[1, 20] = np.nextafter(inputs[1, 20], np.float32(2))  # too small for an array's repr
    assert "Kept 0 of 1 cases" in kept()


def test_a_suite_refuses_two_boards_on_one_unnamed_probe(cli):
    Path("suite.toml").write_text(ONE_CASE.replace('"qemu-m3"', '"nucleo-f767zi", "nrf52840-dk"'))
    assert "which probe" in cli("run", "suite.toml", "-o", "result.json").stderr


def test_a_job_that_waits_for_a_bench_says_so(caplog, tmp_path):
    bench = Hardware(str(tmp_path / "port"), 115200)

    def take_a_turn():
        with bench.reserved():
            pass

    second = threading.Thread(target=take_a_turn)
    with caplog.at_level(logging.INFO, "microbench"), bench.reserved():
        second.start()
        while not caplog.messages:
            second.join(0.01)
            assert second.is_alive()
    second.join()
    assert "Waiting for" in caplog.text


def test_a_package_adds_a_runtime(compare, cli, tmp_path, monkeypatch):
    source = shutil.copytree(ROOT / "examples/unrolled", "source")
    install = [
        "install",
        "-q",
        "--no-deps",
        "--no-build-isolation",
        "--target",
        "site",
        f"./{source}",
    ]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)
    run = by_name(compare("sine.tflite"))["unrolled"]
    assert (run["status"], run["runtime"]["kind"]) == ("ok", "compiler")
    assert run["check"]["operators_checked"] == 3
    assert 4 * 300 <= run["memory"]["flash_model"] <= 4 * 321  # its weights and biases
    assert by_name(compare("sine_int8.tflite"))["unrolled"]["status"] == "unsupported"
    compare("sine_int8.tflite", "--runtime", "unrolled", status=1)

    Path("site/microbench_unrolled.py").write_text("import something_missing")
    assert "something_missing" in compare("sine.tflite")["warnings"][0]["message"]
    assert "did not load" in cli("compare", "sine", "--runtime", "unrolled").stderr


def test_a_runtime_brings_assembly_objects_and_link_flags(compare, cli, config):
    register(config)
    Path("adapter.c").write_text(
        f'#define mb_setup toy_setup\n#include "{ADAPTER}"\n#undef mb_setup\n'
        "int one(void), two(void), three(void);\n"
        "mb_status mb_setup(uint8_t *a, size_t n) { return one() + two() + three() - 5; }\n"
    )
    Path("one.s").write_text(".syntax unified\n.thumb_func\n.global one\none: movs r0, #1\nbx lr\n")
    archive(Path("lib.a"), M3, "int two(void) { return 2; }")
    entry = '[runtimes.toy]\nadapter = "adapter.c"\nlink_flags = ["-Wl,--defsym=three=two"]\n'
    config.write_text(f'{entry}sources = ["one.s", "member.o"]\n')
    compare(MODEL, "--runtime", "toy")
    config.write_text(f'{entry}sources = ["one.s", "lib.a"]\n')
    assert "move an archive to `libraries`" in cli("compare", MODEL).stderr


def test_verbose_logs_each_step_and_keep_saves_a_run_that_can_be_repeated(cli):
    done = cli("compare", "sine", "--runtime", "baseline", "--verbose", "--keep", "kept")
    assert "qemu-system-arm -machine mps2-an385" in done.stderr
    assert "sine.tflite: baseline, qemu-m3: build (" in done.stderr
    (folder,) = Path("kept").iterdir()
    assert "kernel_dense_f32" in (folder / "plain.map").read_text()
    assert "mb_invoke" in (folder / "generated/baseline_model.c").read_text()
    assert "dense.c" in (folder / "build.log").read_text()
    assert "> INVOKE" in (folder / "serial.log").read_text()
    command = ["sh", folder / "qemu.sh", "traced.elf"]
    with processes.child(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as emulator:
        assert emulator.stdout.read(2) == b"\xc0\x80"  # the boot frame


def test_a_build_error_says_how_to_get_the_rest(compare, config):
    Path("broken.c").write_text("#error first\n#error second\n")
    config.write_text('[runtimes.broken]\nadapter = "broken.c"\n')
    (run,) = compare("sine", "--runtime", "broken", "--keep", "kept", status=1)["runs"]
    assert "first" in run["reason"]
    assert "--keep" in run["reason"]
    assert "#error second" in next(Path("kept").glob("*/build.log")).read_text()


def fake_compiler(config, script):
    real = shutil.which("arm-none-eabi-gcc")
    Path("arm-none-eabi-gcc").write_text(
        f'#!/bin/sh\ncase "$*" in *toy_*) {script};; esac\nexec {real} "$@"\n'
    )
    Path("arm-none-eabi-gcc").chmod(0o755)
    options = register(config, toy="")
    config.write_text(config.read_text() + 'toolchain = "."\n')
    return options


def test_a_full_disk_is_not_blamed_on_the_runtime(cli, config):
    done = cli("compare", MODEL, *fake_compiler(config, "echo No space left on device >&2; exit 1"))
    assert (done.returncode, "free some space" in done.stderr) == (2, True)


def test_a_compiler_that_hangs_ends_one_run(config, monkeypatch):
    fake_compiler(config, "sleep 60")
    patient = processes.run

    def impatient(command, **options):
        return patient(command, 0.3 if "toy_" in str(command) else 600, **options)

    monkeypatch.setattr(processes, "run", impatient)
    baseline, toy = microbench.compare(MODEL).runs
    assert (baseline.status, toy.status) == ("ok", "error")
    assert "did not finish" in toy.reason


def test_a_fault_in_the_handshake_names_the_address(compare, config):
    config.write_text(
        '[boards.mine]\nlike = "qemu-m3"\ndefines = { uart = 0x40004000, uart_irq = 0, '
        "fpga = 0xF0000000, fine_hz = 25_000_000, coarse_hz = 100 }\n"
    )
    (run,) = compare("sine", "--board", "mine", "--runtime", "baseline", status=1)["runs"]
    assert "0xf0000018 during the handshake" in run["reason"]


@pytest.mark.parametrize("arguments", [["compare", "sine"], ["boards"], ["inspect", "sine"]])
def test_a_closed_stdout_gives_a_message_and_a_closed_pipe_none(arguments):
    closed = subprocess.run(
        [*COMMAND, *arguments], stderr=subprocess.PIPE, preexec_fn=lambda: os.close(1)
    )
    assert (closed.returncode, b"standard output is closed" in closed.stderr) == (2, True)
    reader, writer = os.pipe()
    os.close(reader)
    assert (
        subprocess.run([*COMMAND, *arguments], stdout=writer, stderr=subprocess.PIPE).stderr == b""
    )


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("in / 4 == out / 2", "in / 4 == out / 2"),
        ("in /4 == out/2 and a /b + c/d", "in /4 == out/2 and a /b + c/d"),
        ("failed at /home/me/my code/conv.c:7: x / y / z", "failed at conv.c:7: x / y / z"),
        ("see https://example.org/a/b", "see https://example.org/a/b"),
    ],
)
def test_only_folders_are_stripped_from_a_log(line, shown):
    assert without_folders(line) == shown


def test_models_with_one_file_name_keep_their_own_warnings(cli, config):
    options = register(config, toy="LEAK=24")
    Path("other").mkdir()
    Path("other", MODEL).write_bytes(dense_chain(1, width=4))
    assert cli("compare", MODEL, f"other/{MODEL}", *options).stdout.count("Mend the leak") == 1


def test_wide_characters_keep_the_columns_straight():
    from rich.cells import cell_len

    (run,) = microbench.compare("sine", runtimes="baseline").runs
    wide = msgspec.structs.replace(
        run, runtime=msgspec.structs.replace(run.runtime, name="推論エンジン")
    )
    table = microbench.report(microbench.Result(runs=(wide,))).split("\n\n")[1]
    heading, rule, version = table.splitlines()[1:4]
    assert cell_len(heading) == len(rule) == len(version)


def test_the_api_takes_arrays_bytes_and_sizes_as_text():
    data, inputs = (BUNDLED_MODELS / "sine.tflite").read_bytes(), np.float32([[0.5], [2]])
    for given in (inputs, list(inputs), {"x": inputs}):
        result = microbench.compare(
            data, runtimes="baseline", input=given, max_ram="64K", clock="64MHz"
        )
        (run,) = result.runs
        assert (run.status, run.check.inputs, run.limits[0].limit) == ("ok", 2, 65536)
        assert run.estimate.clock_hz == 64_000_000
    with pytest.raises(microbench.MicrobenchError, match="max_ram"):
        microbench.compare(data, max_ram="lots")


def test_values_from_a_later_release_open_in_every_format(cli, compare):
    result = compare("sine", "--max-ram", "1M")
    later, _ = result["runs"]
    later["status"], later["board"]["counter"], later["time"]["unit"] = "too_hot", "pmu", "joules"
    later["limits"][0] |= {"metric": "energy", "headroom": -1}
    Path("later.json").write_text(json.dumps(result))
    for form in ("table", "markdown", "csv", "html", "junit", "json"):
        assert "too_hot" in cli("report", "later.json", "--format", form).stdout
    assert "energy" in cli("diff", "later.json", "later.json").stdout


def test_the_references_process_is_kept_but_not_for_ever():
    def process_id():
        with host_worker.lease() as worker:
            return worker.call(os.getpid, timeout=60)

    assert 2 <= len({process_id() for _ in range(200)}) < 10
