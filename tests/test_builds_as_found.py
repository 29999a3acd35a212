"""Libraries as people have them: under any name, in pieces, thin, or as loose objects.

These are a few lines of our own that define tf-micro's marking symbol, so nothing can compile
against them. tests/test_real_runtimes.py has the real ones.
"""

import json
import subprocess
from pathlib import Path

import pytest
from test_registry import M3, M4F, archive, checkout

import microbench
from microbench.board.catalogue import find_board
from microbench.runtimes.libraries.plugin import LibraryPlugin
from microbench.runtimes.selection import named_runtime

INTERPRETER = """
int arm_convolve_s8(void);
enum status { ok } _ZN6tflite16MicroInterpreter15AllocateTensorsEv(void) {
  return arm_convolve_s8();
}
"""
KERNEL = "enum status { ok } arm_convolve_s8(void) { return 0; }"


@pytest.fixture
def untried(monkeypatch):
    monkeypatch.setattr(LibraryPlugin, "prove", lambda *arguments: None)


def objects(folder, flags=M3):
    for name, code in (
        ("tensorflow/micro_interpreter.cpp.o", INTERPRETER),
        ("nn/conv.c.o", KERNEL),
    ):
        archive(folder / name.replace(".o", ".a"), flags, code)
        (folder / name.replace(".o", ".a")).unlink()
        (folder / name).with_name("member.o").rename(folder / name)
    return sorted(folder.rglob("*.o"))


def flags_of(name="tf-micro"):
    return named_runtime(name, find_board("qemu-m4")).target.adapter_flags


def test_archives_of_any_name_are_joined_with_their_own_cores_kernels(untried, tmp_path):
    root = checkout(tmp_path / "vendor/include").parent
    for core, flags in (("m3", M3), ("m4", M4F)):
        archive(root / f"lib/libtflm-{core}.a", flags, INTERPRETER)
        archive(root / f"lib/libnn-{core}.a", flags, KERNEL)
    archive(root / "lib/libunrelated.a", M3)
    builds = microbench.add_runtime("tf-micro", root, revision="SDK 2.16").builds
    assert [(list(each.properties.libraries), each.revision) for each in builds] == [
        (["libtflm-m3.a", "libnn-m3.a"], "SDK 2.16"),
        (["libtflm-m4.a", "libnn-m4.a"], "SDK 2.16"),
    ]
    (only,) = microbench.add_runtime("tf-micro", root / "lib/libtflm-m4.a", "one").builds
    assert only.properties.float_abi == "hard"


@pytest.mark.parametrize("is_thin", [False, True])
def test_loose_objects_and_thin_archives_are_followed_when_rebuilt(untried, tmp_path, is_thin):
    root, folder = checkout(tmp_path / "library/src").parent, tmp_path / "build/libraries/TF"
    archive(tmp_path / "build/sketch/sketch.a", "-mcpu=cortex-m7")
    members = objects(folder)
    if is_thin:
        subprocess.run(["arm-none-eabi-ar", "rcsT", "build/libthin.a", *members], check=True)
    (build,) = microbench.add_runtime("tf-micro", [root, "build"]).builds
    assert (build.properties.core, build.properties.kernels) == ("Cortex-M3", "CMSIS-NN")
    objects(folder, M4F)
    assert microbench.list_runtimes()[0].builds[0].properties.float_abi == "hard"


def commands(folder, *arguments):
    entry = {
        "directory": str(folder),
        "file": "micro_interpreter.cc",
        "command": " ".join(["c++", *arguments]),
    }
    (folder / "compile_commands.json").write_text(json.dumps([entry]))


def test_compile_commands_give_the_headers_and_the_defines(untried, tmp_path):
    checkout(tmp_path / "far away")
    archive(tmp_path / "build/lib/libx.a", M3, INTERPRETER)
    commands(tmp_path / "build", "-I '../far away'", "-DBOARD=3", "@more")
    Path("build/more").write_text("-D TF_LITE_STATIC_MEMORY")
    microbench.add_runtime("tf-micro", "build")
    assert {"-DBOARD=3", "-DTF_LITE_STATIC_MEMORY"} <= set(flags_of())
    archive(tmp_path / "build/lib/libx.a", M3, INTERPRETER + "void TfLiteIntArrayCreate(void) {}")
    with pytest.raises(microbench.MicrobenchError, match="defines TF_LITE_STATIC_MEMORY"):
        flags_of()


def test_the_size_of_an_enum_is_matched_or_refused(untried, tmp_path):
    root = checkout(tmp_path / "tf")
    archive(root / "libx.a", f"{M3} -fno-short-enums", INTERPRETER)
    microbench.add_runtime("tf-micro", root)
    assert "-fno-short-enums" in flags_of()
    archive(root / "libnn.a", M3, KERNEL)
    with pytest.raises(microbench.MicrobenchError, match="size of an enum"):
        microbench.add_runtime("tf-micro", root)


def test_an_archive_with_no_machine_code_is_refused(cli, tmp_path):
    root = checkout(tmp_path / "tf")
    archive(root / "libx.a", f"{M3} -flto", INTERPRETER)
    assert "-ffat-lto-objects" in cli("runtime", "add", "tf-micro", root).stderr


def test_a_build_that_does_not_compile_is_not_registered(cli, config, tmp_path):
    root = checkout(tmp_path / "tf")
    archive(root / "libx.a", M3, INTERPRETER)
    done = cli("runtime", "add", "tf-micro", root)
    assert (done.returncode, config.exists()) == (2, False)
    assert "kernel_util.h: No such file" in done.stderr


def test_the_toolchain_that_built_it_is_used_or_its_absence_is_said(untried, tmp_path):
    root = checkout(tmp_path / "tf")
    archive(
        root / "libx.a", f"{M3} -fno-ident", INTERPRETER + 'asm(".ident \\"GCC: (Arm) 99.1\\"");'
    )
    microbench.add_runtime("tf-micro", root)
    board = find_board("qemu-m3")
    assert [each.code for each in named_runtime("tf-micro", board).warnings] == ["other_toolchain"]
    compiler = (
        root / "tensorflow/lite/micro/tools/make/downloads/gcc_embedded/bin/arm-none-eabi-gcc"
    )
    compiler.parent.mkdir(parents=True)
    compiler.write_text("#!/bin/sh\necho 99.1\n")
    compiler.chmod(0o755)
    runtime = named_runtime("tf-micro", board)
    assert (runtime.target.toolchain.gcc, runtime.warnings) == (compiler, ())
