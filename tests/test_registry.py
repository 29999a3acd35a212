"""Registering builds. The archives here are our own few lines, laid out as a user's would be."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from toy import ADAPTER, MODEL, codes, register

import microbench
from microbench.board.catalogue import find_board
from microbench.runtimes.libraries.discovery import usual_archives
from microbench.runtimes.plugins import library_plugins
from microbench.runtimes.selection import named_runtime

M3 = "-mcpu=cortex-m3 -O2 -DNDEBUG"
M4F = "-mcpu=cortex-m4 -mfloat-abi=hard -O2 -DNDEBUG"


def archive(path, flags, code="int f(int x) { assert(x); return x; }", prefix="arm-none-eabi-"):
    path.parent.mkdir(parents=True, exist_ok=True)
    member = path.with_name("member.o")
    command = [f"{prefix}gcc", *flags.split(), "-xc", "-c", "-", "-o", member]
    subprocess.run(command, input=f"#include <assert.h>\n{code}\n", text=True, check=True)
    subprocess.run([f"{prefix}ar", "rcs", path, member], check=True)


def checkout(root, **variants):
    header = root / "tensorflow/lite/micro/micro_mutable_op_resolver.h"
    header.parent.mkdir(parents=True)
    header.touch()
    for name, flags in variants.items():
        archive(root / "gen" / name / "lib/libtensorflow-microlite.a", flags)
    return root


@pytest.mark.parametrize(
    ("flags", "core", "float_abi", "boards"),
    [
        ("-mcpu=cortex-m0", "Cortex-M0", "soft", [0, "0plus", 3, 4, 7, 33, 55]),
        ("-mcpu=cortex-m3", "Cortex-M3", "soft", [3, 4, 7, 33, 55]),
        ("-mcpu=cortex-m7", "Cortex-M4/M7", "soft", [4, 7, 33, 55]),
        ("-mcpu=cortex-m4 -mfloat-abi=softfp", "Cortex-M4 with FPU", "softfp", [4, 7, 33, 55]),
        ("-mcpu=cortex-m7 -mfloat-abi=hard", "Cortex-M7 with FPU", "hard", [7, 55]),
        ("-mcpu=cortex-m33 -mfloat-abi=hard", "Cortex-M33 with FPU", "hard", [33, 55]),
        ("-mcpu=cortex-m55 -mfloat-abi=hard", "Cortex-M55 with Helium", "hard", [55]),
    ],
)
def test_an_archive_shows_its_core_and_the_boards_it_fits(tmp_path, flags, core, float_abi, boards):
    (build,) = microbench.add_runtime("tf-micro", checkout(tmp_path / "tf", one=flags)).builds
    assert (build.properties.core, build.properties.float_abi) == (core, float_abi)
    assert [b for b in build.boards if b.startswith("qemu")] == [f"qemu-m{n}" for n in boards]
    assert build.properties.asserts is True


def test_add_list_and_remove_keep_the_rest_of_the_file(cli, config, tmp_path):
    config.write_bytes(b"\xef\xbb\xbf# my bench\r\n")
    root = checkout(tmp_path / "mon tf é", m3=M3, m4=M4F)
    git = ["git", "-C", root, "-c", "user.name=t", "-c", "user.email=t@example.org"]
    for step in ("init -q", "add tensorflow", "commit -qm one"):
        subprocess.run([*git, *step.split()], check=True)
    head = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True)[:9]

    added = " ".join(cli("runtime", "add", "tf-micro", root).stdout.split())
    assert added.count(f"revision {head}") == 2
    assert "asserts off, optimised for speed" in added
    cli("runtime", "add", "tf-micro", root, root / "gen/m4", "--name", "fpu")
    assert [len(each.builds) for each in microbench.list_runtimes()] == [2, 1]

    # The checkout moves on, but the library is still the old revision's.
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "two"], check=True)
    assert head in cli("runtime", "list").stdout

    assert cli("runtime", "remove", "tf-micro").returncode == 0
    assert [each.name for each in microbench.list_runtimes()] == ["fpu"]
    assert "# my bench" in config.read_text()
    assert "'fpu'" in cli("runtime", "remove", "fpv").stderr


def test_the_closest_build_is_chosen(compare, tmp_path):
    microbench.add_runtime("tf-micro", checkout(tmp_path / "tf", m3=M3, m4=M4F, debug=M3[:-8]))
    boards = ("--board", "qemu-m3", "--board", "qemu-m4", "--board", "qemu-m55")
    result = compare("sine", "--runtime", "tf-micro", *boards, status=1)
    builds = [run["runtime"]["build"] for run in result["runs"]]
    assert [(b["float_abi"], b["asserts"]) for b in builds] == [
        ("soft", False),
        *[("hard", False)] * 2,
    ]
    assert [(w["code"], w["board"]) for w in result["warnings"]] == [
        ("several_builds", "qemu-m3"),
        ("idle_features", "qemu-m55"),
    ]
    assert "the one in m3 ran" in result["warnings"][0]["message"]


def test_a_library_that_the_board_cannot_execute(cli, compare, tmp_path):
    microbench.add_runtime("tf-micro", checkout(tmp_path / "tf", m7="-mcpu=cortex-m7"))
    (run,) = compare("sine", "--runtime", "tf-micro", status=1)["runs"]
    assert run["status"] == "unsupported"
    assert "built for Cortex-M4/M7" in run["reason"]
    assert "add a build for Cortex-M3" in run["reason"]
    Path("suite.toml").write_text(
        'models = ["sine"]\nruntimes = ["tf-micro"]\nboards = ["qemu-m3"]'
    )
    assert cli("run", "suite.toml", "-o", "result.json").returncode == 1
    assert json.loads(Path("result.json").read_text())["runs"] == [run]
    assert codes(compare("sine")) == {"no_fit", "only_baseline"}


def test_folders_with_nothing_to_register(cli, config, tmp_path):
    root = checkout(tmp_path / "tf")
    assert "no libtensorflow-microlite.a" in cli("runtime", "add", "tf-micro", root).stderr
    archive(root / "gen/host/lib/libtensorflow-microlite.a", "", prefix="")
    assert "Cortex-M" in cli("runtime", "add", "tf-micro", root).stderr
    archive(tmp_path / "loose/libtensorflow-microlite.a", M3)
    assert "headers" in cli("runtime", "add", "tf-micro", "loose").stderr
    assert "add it as tf-micro" in cli("runtime", "add", "onert-micro", "loose").stderr
    assert "'tf-micro'" in cli("runtime", "add", "tflm-micro", root).stderr
    assert not config.exists()
    assert cli("runtime", "add", "tf-micro", root, "loose").returncode == 0


def test_a_folder_that_has_moved(cli, tmp_path):
    root = checkout(tmp_path / "tf", m3=M3)
    microbench.add_runtime("tf-micro", root)
    root.rename(tmp_path / "moved")
    done = cli("compare", "sine")
    assert (done.returncode, "has moved" in done.stderr) == (2, True)
    assert "has moved" in " ".join(cli("runtime", "list").stdout.split())
    assert len(microbench.add_runtime("tf-micro", "moved").builds) == 1


def test_mistakes_in_the_settings(cli, config):
    config.write_text('[runtimes.mine]\nadapter = "a.c"\nflag = []\n')
    assert "unknown key 'flag' (the nearest is 'flags')" in cli("compare", "sine").stderr
    config.write_text('[runtimes.mine]\nadapter = "C:\\Users\\me\\a.c"\n')
    assert "single quotes" in cli("compare", "sine").stderr
    config.write_text('[runtimes.mine]\nadapter =\u00a0"a.c"\n')
    assert "no-break space" in cli("compare", "sine").stderr


def test_local_settings_override_the_users(cli, tmp_path, monkeypatch):
    monkeypatch.delenv("MICROBENCH_CONFIG")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "home"))
    cli("runtime", "add", "tf-micro", checkout(tmp_path / "tf", m3=M3))
    assert (tmp_path / "home/microbench/microbench.toml").exists()
    Path("microbench.toml").write_text(f'[runtimes.tf-micro]\nadapter = "{ADAPTER}"\n')
    assert "toy_runtime.c" in cli("runtime", "list").stdout


def test_a_rebuilt_library_or_an_edited_header_is_never_stale(compare, config, tmp_path):
    register(config)
    shutil.copy(ADAPTER, "toy.c")
    Path("adapter.c").write_text("""
        #include <rounds.h>
        #define SPIN 1
        #define mb_setup toy_setup
        #include "toy.c"
        #undef mb_setup
        unsigned more(void);
        mb_status mb_setup(uint8_t *arena, size_t size) {
          rounds = ROUNDS + more();
          return MB_OK;
        }
    """)
    config.write_text("""
        [runtimes.toy]
        adapter = "adapter.c"
        includes = ["inc"]
        libraries = ["libmore.a"]
        arena = false
    """)
    header = tmp_path / "inc/rounds.h"
    header.parent.mkdir()

    def inference(in_header, in_library):
        before = header.stat() if header.exists() else None
        if not before or f"{in_header}" not in header.read_text():
            header.write_text(f"#define ROUNDS {in_header}\n")
            if before:  # same size, same date
                os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
        archive(tmp_path / "libmore.a", M3, f"unsigned more(void) {{ return {in_library}; }}")
        return compare(MODEL, "--runtime", "toy")["runs"][0]["time"]["inference"]

    first = inference(10, 10)
    assert inference(10, 30) == first + 40
    assert inference(20, 30) == first + 60


def test_builds_that_differ_are_called_out(compare, config, tmp_path):
    register(config)
    archive(tmp_path / "libdebug.a", "-mcpu=cortex-m3 -O2")
    archive(tmp_path / "librelease.a", M3)
    config.write_text(
        "".join(
            f'[runtimes.{name}]\nadapter = "{ADAPTER}"\nlibraries = ["lib{name}.a"]\n'
            for name in ("debug", "release")
        )
    )
    (warning,) = compare(MODEL)["warnings"]
    assert "asserts (debug: on; release: off)" in warning["message"]


@pytest.mark.parametrize(("code", "logs"), [("_Z11MicroPrintfPKcz();", True), ("", False)])
def test_a_library_that_calls_its_logger_has_log_strings(tmp_path, code, logs):
    root = checkout(tmp_path / "tf")
    source = f"void _Z11MicroPrintfPKcz(void); void f(void) {{ {code} }}"
    archive(root / "lib/libtensorflow-microlite.a", M3, source)
    microbench.add_runtime("tf-micro", root)
    assert named_runtime("tf-micro", find_board("qemu-m3")).info.build.logs is logs


def test_the_list_says_where_the_settings_are(cli, config):
    config.unlink(missing_ok=True)
    assert f"they will go in {config}\n" in cli("runtime", "list").stdout
    config.write_text("")
    assert f"Settings: {config}\n" in cli("runtime", "list").stdout


@pytest.mark.parametrize(
    ("runtime", "own"),
    [
        ("onert-micro", "libonert_micro_pal.a"),
        ("luci-interpreter", "libluci_interpreter_cmsisnn_pal.a"),
    ],
)
def test_the_cmsis_nn_that_ones_build_links_wins_over_its_by_product(tmp_path, runtime, own):
    layout = library_plugins()[runtime].layout
    for name in (*layout.archives, "libcmsis-nn.a"):
        (tmp_path / name).touch()
    assert usual_archives(layout, tmp_path)[-1].name == "libcmsis-nn.a"
    (tmp_path / own).touch()
    assert [each.name for each in usual_archives(layout, tmp_path)] == [*layout.archives, own]
