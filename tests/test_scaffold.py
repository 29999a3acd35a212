"""A scaffold, compiled against a real library, passes its self-test and costs what was said."""

import json
import os
import re
import subprocess
import tomllib
from pathlib import Path

import numpy as np
import pytest
import tomlkit
from conftest import find_shared
from toy import codes

from microbench.board.catalogue import find_board
from microbench.diagnostics.firmware import target as diagnostic_target
from microbench.model.builder import ModelBuilder

# The scaffold becomes a runtime of its own, so that microbench can run it and weigh it.
ADAPTER = """
#include "microbench_adapter.h"
#include "model.h"
__attribute__((weak)) void DebugLog(const char *text) { (void)text; }
mb_status mb_setup(uint8_t *arena, size_t size) {
  return model_setup() && (!SELF_TEST || model_self_test()) ? MB_OK : MB_ERROR;
}
void *mb_input(unsigned index) { return model_input(index); }
mb_status mb_invoke(void) { return model_invoke() ? MB_OK : MB_ERROR; }
const void *mb_output(unsigned index) { return model_output(index); }
"""
MY_SCALE = """
#include "tensorflow/lite/micro/kernels/kernel_util.h"
namespace mine { namespace {
TfLiteStatus Twice(TfLiteContext *context, TfLiteNode *node) {
  const float *in = tflite::micro::GetEvalInput(context, node, 0)->data.f;
  TfLiteEvalTensor *out = tflite::micro::GetEvalOutput(context, node, 0);
  for (int i = 0; i < out->dims->data[1]; i++) out->data.f[i] = 2 * in[i];
  return kTfLiteOk;
}
}
TFLMRegistration *Register_MY_SCALE() {
  static TFLMRegistration registration = tflite::micro::RegisterOp(nullptr, nullptr, Twice);
  return &registration;
}
}
"""


def as_runtime(folder, self_test):
    """Settings for the scaffold, from nothing but what its CMakeLists.txt says."""
    Path("adapter.c").write_text(ADAPTER)
    quoted = re.findall(r'^ +"(.*)"', (folder / "CMakeLists.txt").read_text(), re.MULTILINE)
    flags = [
        re.sub(r"\$<\$<.*?>:(.*)>", r"\1", word) for word in quoted if re.match(r"-[DfI]|\$", word)
    ]
    table = {
        "adapter": "adapter.c",
        "sources": [str(folder / word) for word in quoted if word.endswith((".c", ".cc", ".S"))],
        "includes": [str(folder), *(word for word in quoted if Path(word).is_dir())],
        "libraries": [word for word in quoted if word.endswith(".a")],
        "flags": ["-Os", f"-DSELF_TEST={self_test:d}", *flags],
        "arena": False,
    }
    Path("own.toml").write_text(tomlkit.dumps({"runtimes": {"scaffold": table}}))
    return os.environ | {"MICROBENCH_CONFIG": "own.toml"}


def run_scaffold(cli, arguments, self_test):
    options = (*arguments, "--runtime", "scaffold", "--format", "json")
    done = cli("compare", *options, env=as_runtime(Path("out"), self_test))
    return json.loads(done.stdout)["runs"][0]


@pytest.mark.parametrize(
    ("runtime", "model", "board"),
    [
        ("tf-micro", "sine.tflite", "qemu-m3"),
        ("luci-interpreter", "sine.tflite", "qemu-m3"),
        ("onert-micro", "sine_int8.tflite", "qemu-m3"),
        ("tf-micro-cmsis", "public/person_detect.tflite", "qemu-m4"),
        ("tf-micro-arduino", "public/kws_ref_model.tflite", "qemu-m4"),
    ],
)
def test_it_passes_its_self_test_and_costs_what_compare_said(
    cli, compare, real_runtimes, runtime, model, board
):
    arguments = (
        find_shared("MICROBENCH_TEST_MODELS", model) if "/" in model else model,
        "--board",
        board,
    )
    (said,) = compare(*arguments, *real_runtimes(runtime))["runs"]
    assert cli("scaffold", *arguments, "--runtime", runtime, "-o", "out").returncode == 0
    assert not any("mb_setup" in path.read_text() for path in Path("out").iterdir())
    tested = run_scaffold(cli, arguments, self_test=True)
    assert tested["status"] == "ok", tested["reason"]

    ours, theirs = said["memory"], run_scaffold(cli, arguments, self_test=False)["memory"]
    assert theirs["ram_total"] == pytest.approx(ours["ram_total"], rel=0.05)
    # The scaffold's own array of the model counts as its runtime here.
    assert theirs["flash_runtime"] - ours["flash_model"] == pytest.approx(
        ours["flash_runtime"], rel=0.05
    )

    test = Path("out/model_self_test.c")
    test.write_text(re.sub(r"(output0\[\] = \{\s*)[^,]+", r"\g<1>77", test.read_text()))
    assert run_scaffold(cli, arguments, self_test=True)["status"] == "error"


def test_a_kernel_whose_header_leans_on_others_compiles(cli, real_runtimes):
    """PyTorch's converter puts such a TRANSPOSE before each Flatten."""
    builder = ModelBuilder()
    operands = [builder.input((1, 2, 3), "int8", scale=0.1), builder.constant([0, 2, 1], "int32")]
    result = builder.operator("TRANSPOSE", operands, builder.tensor((1, 3, 2), "int8", scale=0.1))
    Path("model.tflite").write_bytes(builder.build([result]))
    arguments = ("model.tflite", "--board", "qemu-m4")
    done = cli("scaffold", *arguments, *real_runtimes("tf-micro-cmsis"), "-o", "out")
    assert done.returncode == 0, done.stderr
    assert "kernels/transpose.h" in Path("out/model.cc").read_text()
    tested = run_scaffold(cli, arguments, self_test=True)
    assert tested["status"] == "ok", tested["reason"]


def test_cmake_builds_it(cli, real_runtimes):
    assert cli("scaffold", "sine_int8", *real_runtimes("tf-micro"), "-o", "out").returncode == 0
    assert "MODEL_INPUT0_SCALE" in Path("out/model.h").read_text()
    assert "measured with -mcpu=cortex-m3" in Path("out/model.h").read_text()
    Path("app").mkdir()
    Path("app/main.cc").write_text("""
        #include "model.h"
        #if defined(NDEBUG) || !defined(__cpp_rtti) || !defined(__cpp_exceptions)
        #error "The scaffold's options reached a file of the user's."
        #endif
        int main() { return !model_setup(); }
    """)
    with Path("out/model.cc").open("a") as file:
        file.write("#if !defined(NDEBUG) || defined(__cpp_rtti)\n#error no options\n#endif\n")
    Path("app/CMakeLists.txt").write_text(
        "add_executable(firmware main.cc)\ntarget_link_libraries(firmware PRIVATE model)\n"
    )
    Path("CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.18)
        set(CMAKE_SYSTEM_NAME Generic)
        set(CMAKE_C_COMPILER arm-none-eabi-gcc)
        set(CMAKE_CXX_COMPILER arm-none-eabi-g++)
        set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
        project(firmware C CXX)
        add_compile_options(-mcpu=cortex-m3 -Wall -Wextra -Werror)
        add_link_options(-mcpu=cortex-m3 --specs=nosys.specs)
        add_subdirectory(out)
        add_subdirectory(app)
    """)
    for arguments in (("-B", "build"), ("--build", "build")):
        done = subprocess.run(["cmake", *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def test_a_users_own_operator_runs_and_goes_into_the_scaffold(
    cli, compare, real_runtimes, shared_case, monkeypatch
):
    arguments = (shared_case("models/myscale.tflite"), *real_runtimes("tf-micro"))
    entry = tomllib.loads(Path(os.environ["MICROBENCH_CONFIG"]).read_text())["runtimes"]["tf-micro"]
    entry["operators"] = {"MyScale": "my_scale.cc"}
    Path("mine.toml").write_text(tomlkit.dumps({"runtimes": {"tf-micro": entry}}))
    Path("my_scale.cc").write_text(MY_SCALE)
    monkeypatch.setenv("MICROBENCH_CONFIG", "mine.toml")

    (run,) = compare(*arguments, "--save-outputs", "saved", status=1)["runs"]
    assert (run["status"], "MyScale" in run["reason"]) == ("unverified", True)
    (saved,) = Path("saved").iterdir()
    result = compare(*arguments, "--expected", saved)
    assert [each["op"] for each in result["runs"][0]["operators"]] == ["FULLY_CONNECTED", "MyScale"]
    assert (result["runs"][0]["check"]["operators_checked"], codes(result)) == (1, {"weak_check"})
    np.save("halved.npy", np.load(saved)["output_0"] / 2)
    assert (
        compare(*arguments, "--expected", "halved.npy", status=1)["runs"][0]["status"]
        == "wrong_output"
    )

    assert cli("scaffold", *arguments, "--expected", saved, "-o", "out").returncode == 0
    assert run_scaffold(cli, (arguments[0], "--expected", saved), self_test=True)["status"] == "ok"


def test_there_is_none_for_the_yardstick(cli):
    assert "no scaffold" in cli("scaffold", "sine", "--runtime", "baseline", "-o", "out").stderr


def test_it_takes_a_chip(cli, real_runtimes):
    arguments = ("sine_int8", *real_runtimes("tf-micro-cmsis"), "--chip", "nrf52840")
    assert cli("scaffold", *arguments, "-o", "out").returncode == 0
    assert "cortex-m4" in Path("out/CMakeLists.txt").read_text()
    assert "-mfloat-abi=hard -mfpu=fpv4-sp-d16" in Path("out/model.h").read_text()


@pytest.mark.parametrize("board", ["m3", "m4", "m7", "m33", "m55"])
def test_the_header_names_the_fpu_that_was_measured_with(board):
    target = diagnostic_target(find_board(f"qemu-{board}"))

    def predefined(flags):
        command = ["arm-none-eabi-gcc", *flags, "-dM", "-E", "-xc", os.devnull]
        return subprocess.run(command, capture_output=True, check=True).stdout

    named = target.board.core.flags_with_fpu(target.float_abi)
    assert named[-1].startswith("-mfpu=") == (board != "m3")
    assert predefined(named) == predefined(target.board.core.flags(target.float_abi))
