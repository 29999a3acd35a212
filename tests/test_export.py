"""Exported sources, built by CMake in a project of their own and measured with --no-flash."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import pytest
from register_model import Chip
from rehearsal import OWN_BOARD_SOURCE, blank_board, manual_examples

import microbench
from microbench.support.files import FIRMWARE

TICKS_PER_INSTRUCTION = 128
PROJECT = """
cmake_minimum_required(VERSION 3.18)
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_C_COMPILER arm-none-eabi-gcc)
set(CMAKE_CXX_COMPILER arm-none-eabi-g++)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
project(firmware ${LANGUAGES})
add_subdirectory("the export" microbench)
add_executable(firmware own_project.c sleeping_board.c)
set(machine -mcpu=cortex-m4 -mthumb -mfloat-abi=${FLOAT_ABI} --specs=nano.specs)
target_compile_options(firmware PRIVATE ${machine} -O2 -Wall -Wextra -Werror ${FLAGS})
target_link_options(firmware PRIVATE ${machine} --specs=nosys.specs -nostartfiles -T../memory.ld)
target_link_libraries(firmware PRIVATE microbench)
"""
MEMORY = """
MEMORY { FLASH : ORIGIN = 0x08000000, LENGTH = 1M   RAM : ORIGIN = 0x20000000, LENGTH = 112K }
ENTRY(reset)
SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text* .rodata* .ARM.extab*) } > FLASH
  .ARM.exidx : { __exidx_start = .; *(.ARM.exidx*) __exidx_end = .; } > FLASH
  .init_array : { __init_array_start = .; KEEP(*(.init_array*)) __init_array_end = .; } > FLASH
  .data : { data_begin = .; *(.data*) data_end = .; } > RAM AT > FLASH
  data_load = LOADADDR(.data);
  .bss : { *(.bss*) . = ALIGN(8); bss_end = .; } > RAM
}
"""
UNSEEN = ("ram_total", "arena_minimum", "heap_peak", "stack_peak", "static_ram", "flash_runtime")


def build_project(cli, runtime, flags="", abi="hard"):
    chosen = ("--runtime", runtime, "--board", "qemu-m4")
    assert cli("export", "sine.tflite", *chosen, "-o", "the export").returncode == 0
    return compile_project("C" if runtime == "baseline" else "C;CXX", flags, abi)


def compile_project(languages, flags="", abi="hard"):
    for source in (OWN_BOARD_SOURCE, OWN_BOARD_SOURCE.with_name("own_project.c")):
        shutil.copy(source, ".")
    Path("CMakeLists.txt").write_text(PROJECT)
    Path("memory.ld").write_text(MEMORY)
    options = (f"-DLANGUAGES={languages}", f"-DFLOAT_ABI={abi}", f"-DFLAGS={flags}")
    for arguments in (("-B", "build", *options), ("--build", "build")):
        done = subprocess.run(["cmake", *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    return Path("build/firmware")


def assert_is_like_our_own_image(result, ours, rel):
    (run,), (own,) = result["runs"], ours["runs"]
    assert (run["status"], run["board"]["counter"]) == ("ok", "user")
    assert run["runtime"]["adapter"] == own["runtime"]["adapter"]
    assert (run["runtime"]["version"], run["runtime"]["toolchain"]) == (None, None)
    instructions = run["time"]["inference"] / TICKS_PER_INSTRUCTION
    assert instructions == pytest.approx(own["time"]["inference"], rel=rel)
    assert run["memory"]["flash_model"] == own["memory"]["flash_model"]
    assert run["memory"]["arena_used"] == pytest.approx(own["memory"]["arena_used"], abs=15)
    for name in UNSEEN:
        assert run["memory"][name] is None
        assert run["not_measured"][f"memory.{name}"]
    assert "built_elsewhere" in [warning["code"] for warning in result["warnings"]]
    return run


def test_baseline_in_a_project_of_its_own(cli, compare):
    with blank_board() as board:
        board.flash(build_project(cli, "baseline"))
        reach = ("--no-flash", "--port", board.port)
        result = compare("sine.tflite", *reach)
        table = cli("compare", "sine.tflite", *reach, "--runs", "1")
        other_model = compare("sine_int8.tflite", *reach, status=1)
        other_runtime = compare("sine.tflite", "--runtime", "tf-micro", *reach, status=1)

    ours = compare("sine.tflite", "--board", "qemu-m4", "--runtime", "baseline")
    run = assert_is_like_our_own_image(result, ours, rel=0.03)
    assert [operator["op"] for operator in run["operators"]] == ["FULLY_CONNECTED"] * 3
    assert table.returncode == 0
    assert "own-project" in table.stdout
    for refusal in (other_model, other_runtime):
        assert "stale image" in refusal["runs"][0]["reason"]


def test_without_hooks_the_time_is_that_of_our_own_image(cli, compare):
    with blank_board("pty") as board:
        board.flash(build_project(cli, "baseline", "-DMB_TRACE=0"))
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PATH", "")  # it needs no compiler
            result = compare("sine.tflite", "--no-flash", "--port", board.port, "--runs", "2")
    ours = compare("sine.tflite", "--board", "qemu-m4", "--runtime", "baseline")
    run = assert_is_like_our_own_image(result, ours, rel=0.001)
    assert (run["operators"], run["not_measured"]["operators"]) == ([], "the image has no hooks")


@pytest.mark.parametrize("name", ["tf-micro", "luci-interpreter", "onert-micro"])
def test_real_runtimes_in_a_project_of_their_own(name, real_runtimes, cli, compare):
    ours = compare("sine.tflite", "--board", "qemu-m4", *real_runtimes(name))
    with blank_board() as board:
        board.flash(build_project(cli, name, abi=ours["runs"][0]["runtime"]["build"]["float_abi"]))
        result = compare("sine.tflite", "--no-flash", "--port", board.port)
    assert len(assert_is_like_our_own_image(result, ours, rel=0.05)["operators"]) == 3


def test_the_manuals_sketch_builds_as_arduino_would_build_it(cli, tmp_path):
    assert cli("export", "sine.tflite", "--output", "sketch/src/microbench").returncode == 0
    Path("sketch/sketch.cpp").write_text(manual_examples("cpp") + "int main() { setup(); }")
    Path("Arduino.h").write_text("""
        static const unsigned SystemCoreClock = 216000000;
        static struct {
          void begin(int) {} void write(int) {} void flush() {}
          int available() { return 1; } int read() { return 0; }
        } Serial1;""")
    # It compiles the sketch's root and all under src/, and puts neither on the include path.
    sources = ["sketch/sketch.cpp", *Path("sketch/src").rglob("*.c")]
    flags = ["-mcpu=cortex-m7", "-fno-exceptions", "--specs=nosys.specs", "-I."]
    subprocess.run(["arm-none-eabi-gcc", *flags, *sources, "-lm"], check=True)


def test_a_projects_counter_may_have_32_or_64_bits(tmp_path):
    platform = Chip().load(FIRMWARE / "export" / "platform.c", {"MB_ARENA_SIZE": 0}, tmp_path)
    platform.mb_clock_elapsed.restype = ctypes.c_uint64

    def elapsed(*counts):
        return platform.mb_clock_elapsed(*(ctypes.byref(ctypes.c_uint64(n)) for n in counts))

    assert elapsed(0xFFFFFFF0, 0x10) == elapsed(0xFFFFFFF0, 0x1_00000010) == 0x20
    assert elapsed(0x2_FFFFFFF0, 0x7_00000010) == 0x4_00000020
    assert elapsed(0x10, 0x1_00000020) == 0x1_00000010


def test_an_export_replaces_the_last_and_nothing_else(tmp_path):
    folder = microbench.export("sine.tflite", "out")
    (folder / "mine.c").write_text("int mine;")
    (folder / "mb_left_over.c").write_text((folder / "mb_model.c").read_text())
    microbench.export("sine_int8.tflite", "out", arena=5000)
    assert (folder / "mine.c").exists()
    assert not (folder / "mb_left_over.c").exists()
    assert "MB_ARENA_SIZE 5000" in (folder / "microbench_config.h").read_text()

    (tmp_path / "CMakeLists.txt").write_text("project(mine)")
    with pytest.raises(microbench.MicrobenchError, match="is not from an export"):
        microbench.export("sine.tflite", tmp_path)
    assert (tmp_path / "CMakeLists.txt").read_text() == "project(mine)"
    assert not (tmp_path / "microbench.h").exists()


def test_a_users_paths_stay_text_in_cmake(config, tmp_path):
    odd = tmp_path / 'a "b" ${c} #d'
    odd.mkdir()
    (odd / "adapter.c").write_text("")
    config.write_text(f"[runtimes.mine]\nadapter = '{odd}/adapter.c'\n")
    microbench.export("sine.tflite", "out", "mine")
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\nproject(p NONE)\nadd_subdirectory(out)\n"
        "get_target_property(found microbench INTERFACE_SYSTEM_INCLUDE_DIRECTORIES)\n"
        'file(WRITE found "${found}")\n'
    )
    subprocess.run(["cmake", "-B", "build"], check=True, capture_output=True)
    assert Path("found").read_text() == str(odd)
