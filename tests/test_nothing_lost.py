"""A killed process, a full disk, a crash or a slip of the hand loses nothing and passes nothing."""

import gzip
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import COMMAND
from model_builder import ModelBuilder, dense_chain

import microbench
from microbench.support.files import BUNDLED_MODELS

ECHO = Path(__file__).parent / "fixtures/echo_runtime.c"
RESULT = Path(__file__).parent / "fixtures/released/result.json"

CHILDREN = {
    "emulator": rb"-icount",
    "reference": rb"host_worker",
    "compiler": rb"^[^\0]*cc1\0",
    "driver": rb"^[^\0]*arm-none-eabi-gcc\0",
    "linker": rb"^[^\0]*/ld\0",
}


def descendants(pid):
    """The command line of each, by its id."""
    found = {}
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in map(int, listing.read_text().split()):
            found |= {child: Path(f"/proc/{child}/cmdline").read_bytes()} | descendants(child)
    return found


def test_a_suite_whose_children_are_killed_gives_the_clean_runs_bytes(cli, tmp_path, monkeypatch):
    for number in range(12):
        Path(f"{number:02}.tflite").write_bytes(dense_chain(number + 1, width=7))
    Path("suite.toml").write_text('models=["*.tflite"]\nruntimes=["baseline"]\nboards=["qemu-m3"]')
    waiting = [(kind, how) for how in (signal.SIGKILL, signal.SIGTERM) for kind in CHILDREN]
    journal, killed_at = Path("struck.json.partial"), 0
    command = [*COMMAND, "run", "suite.toml", "-o", "struck.json", "--jobs", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while waiting and process.poll() is None:
            # One kill to a case, so that each meets a process in the middle of the suite.
            try:
                if (done := journal.read_bytes().count(b"\n")) > killed_at:
                    kind, how = waiting[0]
                    lines = descendants(process.pid).items()
                    pids = [pid for pid, line in lines if re.search(CHILDREN[kind], line)]
                    if pids:
                        os.kill(pids[0], how)
                        killed_at, waiting = done, waiting[1:]
            except OSError:  # the process or the journal was gone, or not there yet
                pass
            time.sleep(0.001)
        assert process.wait() == 0, process.stderr.read()
    assert len(waiting) <= len(CHILDREN)  # a busy host may miss a brief linker, but not for long
    assert cli("run", "suite.toml", "-o", "clean.json").returncode == 0
    assert Path("struck.json").read_bytes() == Path("clean.json").read_bytes()


def test_a_reused_emulator_keeps_nothing_of_the_last_image(config):
    builder = ModelBuilder()
    echoed = builder.operator("RESHAPE", [builder.input((4,))], builder.tensor((4,)), newShape=[4])
    model = builder.build([echoed])
    config.write_text(
        "".join(
            f"[runtimes.{name}]\nadapter = {json.dumps(str(ECHO))}\narena = false\n"
            f"flags = ['-D{define}']\n"
            for name, define in (("large", "FILLS=100000"), ("reader", "READS_PAST=90000"))
        )
    )
    (alone,) = microbench.compare(model, runtimes="reader", jobs=1).runs
    _, after = microbench.compare(model, runtimes=["large", "reader"], jobs=1).runs
    assert alone.status == "ok"
    assert after.time == alone.time


@pytest.mark.parametrize(
    ("arguments", "victim"),
    [
        ("--input data.h:second", "data.h"),
        ("--input samples", "samples/class/0.npy"),
        ("", "microbench.toml"),
        ("", "adapter.c"),
    ],
)
def test_no_input_is_overwritten(cli, config, arguments, victim):
    Path("data.h").write_text("float first[] = {1.0};\nfloat second[] = {2.0};\n")
    Path("samples/class").mkdir(parents=True)
    np.save("samples/class/0.npy", np.float32([[1]]))
    shutil.copy(ECHO, "adapter.c")
    config.write_text("[runtimes.own]\nadapter = 'adapter.c'\n")
    before = Path(victim).read_bytes()
    done = cli("compare", "sine", "--runtime", "baseline", *arguments.split(), "-o", victim)
    assert (done.returncode, "write to another file" in done.stderr) == (2, True)
    assert Path(victim).read_bytes() == before


def test_saved_outputs_do_not_replace_the_expected_ones(cli):
    cli("compare", "sine", "--runtime", "baseline", "--save-outputs", "out")
    (saved,) = Path("out").iterdir()
    np.savez(saved, np.float32([[5]]))
    before = saved.read_bytes()
    done = cli(
        "compare", "sine", "--runtime", "baseline", "--expected", saved, "--save-outputs", "out"
    )
    assert (done.returncode, "left as it is" in done.stderr) == (1, True)
    assert saved.read_bytes() == before


def test_a_result_that_expands_beyond_the_limit_is_refused():
    member = gzip.compress(bytes(64 << 20))
    Path("many.json.gz").write_bytes(member * 20)
    Path("stated.json.gz").write_bytes(member * 40 + (2 << 30).to_bytes(4, "little"))
    for name in ("many.json.gz", "stated.json.gz"):
        with pytest.raises(microbench.MicrobenchError, match="over the limit of 1024 MiB"):
            microbench.load(name)
    Path("cut.json.gz").write_bytes(gzip.compress(RESULT.read_bytes())[:-30])
    with pytest.raises(microbench.MicrobenchError, match="is damaged"):
        microbench.load("cut.json.gz")


@pytest.fixture
def small_disk(tmp_path):
    """Call it with mount options. It returns a folder on a disk of its own."""
    folder = tmp_path / "disk"
    folder.mkdir()

    def mount(options):
        if subprocess.run(["mount", "-t", "tmpfs", "-o", options, "none", folder]).returncode:
            pytest.skip("this user cannot mount a disk")
        return folder

    yield mount
    subprocess.run(["umount", "--quiet", "--lazy", folder])


def test_a_full_folder_for_temporary_files_is_named(cli, small_disk, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(folder := small_disk("size=16k")))
    np.save("in.npy", np.zeros((500_000, 1), np.float32))
    done = cli("compare", "sine", "--input", "in.npy")
    assert (done.returncode, str(folder) in done.stderr, "TMPDIR" in done.stderr) == (2, True, True)
    assert cli("diff", RESULT, "missing.json", "--bisect").returncode == 128


def test_a_cache_that_is_mounted_noexec_is_named(cli, small_disk, monkeypatch):
    monkeypatch.setenv("MICROBENCH_CACHE", str(small_disk("noexec") / "cache"))
    assert "mounted noexec" in cli("profile", "sine").stderr


def broken(*arguments, fault):
    """Run the command with a fault put into the first thing that it does."""
    program = (
        "import os, signal, microbench.results.store as store, microbench.cli\n"
        f"def load(path):\n {fault}\n"
        "store.load = load\nmicrobench.cli.main()"
    )
    return subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True
    )


def test_a_crash_has_a_status_of_its_own():
    done = broken("diff", "a", "b", fault="1 / 0")
    assert (done.returncode, "ZeroDivisionError" in done.stderr) == (70, True)
    assert broken("diff", "a", "b", "--bisect", fault="1 / 0").returncode == 128


def test_ctrl_c_is_quiet_even_if_a_library_turns_it_into_an_error():
    fault = "try: os.kill(os.getpid(), signal.SIGINT); signal.pause()\n except BaseException: 1 / 0"
    done = broken("diff", "a", "b", fault=fault)
    assert (done.returncode, done.stderr) == (130, "")


def test_ctrl_c_is_handled_before_anything_slow_is_loaded():
    program = "import sys, microbench.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"click", "logging", "numpy", "microbench.support"} & set(loaded)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (f"{RESULT} missing.json", 125),
        (f"missing.json {RESULT}", 128),
        (f"{RESULT} no/such/folder.json", 128),
        (f"{RESULT} {RESULT} --fail-above lots", 128),
        (f"{RESULT} {RESULT} --fail-abov 1", 128),
        (f"{RESULT} {RESULT} -o /dev/full", 128),
    ],
)
def test_bisecting_skips_only_a_commit_that_gave_no_result(cli, arguments, status):
    assert cli("diff", "--bisect", *arguments.split()).returncode == status


def test_a_mistyped_command_gets_a_suggestion(cli):
    assert "Did you mean 'compare'?" in cli("compar", "sine").stderr
    assert "microbench compare " in cli(BUNDLED_MODELS / "sine.tflite").stderr


def test_a_board_that_is_not_there_points_to_its_chip(cli):
    assert "--chip nrf52840-dk" in cli("compare", "sine", "--board", "nrf52840-dk").stderr
