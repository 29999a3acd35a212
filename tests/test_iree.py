"""IREE's kernels, compiled by the real tools and run on QEMU."""

import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from model_builder import dense_chain
from rehearsal import blank_board
from test_export import TICKS_PER_INSTRUCTION, compile_project
from test_scaffold import run_scaffold
from toy import MODEL, codes, register

import microbench
from microbench.iree import packages
from microbench.model.builder import SAME, ModelBuilder

needs_iree = pytest.mark.skipif(not packages.are_installed(), reason="the iree extra is absent")

WITHOUT_THE_EXTRA = "import sys; sys.modules['tosa_converter_for_tflite'] = None"
# The tool whose command holds this word is replaced by a shell command.
BROKEN_TOOL = """
from microbench.iree import compiler
real = compiler.run_tool
def run_tool(command, **options):
    if {word!r} in command:
        return real(["sh", "-c", {script!r}], timeout=0.5)
    return real(command, **options)
compiler.run_tool = run_tool
"""
# The second convolution's kernel is left out.
SKIPPED_KERNEL = """
from microbench.iree import recipes
real = recipes.as_assembly
def as_assembly(object_file, kernels):
    start = "\\n" + [name for name in kernels if "conv" in name][1] + ":\\n"
    return real(object_file, kernels).replace(start, start + "movs r0, #0\\nbx lr\\n")
recipes.as_assembly = as_assembly
"""


@pytest.fixture(autouse=True)
def iree_turned_on(monkeypatch):
    monkeypatch.delenv("MICROBENCH_DISABLE")


def run_after(code, *arguments):
    """The command, in a process that first runs this code."""
    script = f"{code}\nfrom microbench.cli import main\nmain()"
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def saved(data):
    Path("model.tflite").write_bytes(data)
    return "model.tflite"


def padded_convolutions():
    """IREE writes the first one's result straight into the second one's padded input."""
    random, builder = np.random.default_rng(0), ModelBuilder()
    value = builder.input((1, 5, 4, 2), "int8", scale=0.1, zero_point=3)
    for depth, channels in ((2, 3), (3, 2)):
        weights = random.integers(-127, 128, (channels, 3, 3, depth))
        operands = [
            value,
            builder.constant(weights, "int8", scale=[0.003] * channels),
            builder.constant(random.integers(-99, 99, channels), "int32", scale=[3e-4] * channels),
        ]
        output = builder.tensor((1, 5, 4, channels), "int8", scale=0.1, zero_point=-7)
        value = builder.operator("CONV_2D", operands, output, padding=SAME, strideH=1, strideW=1)
    flat = builder.tensor((1, 40), "int8", scale=0.1, zero_point=-7)
    builder.operator("RESHAPE", [value, builder.constant([1, 40], "int32")], flat)
    return saved(builder.build([flat]))


def test_the_extra_pins_the_versions_that_the_plug_in_reads():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    pins = dict(
        each.partition(";")[0].split("==") for each in project["optional-dependencies"]["iree"]
    )
    assert pins == packages.VERSIONS


def test_without_the_extra_only_naming_it_mentions_it():
    named = run_after(WITHOUT_THE_EXTRA, "compare", "sine.tflite", "--runtime", "iree")
    assert named.returncode == 2 and "pip install iree-base-compiler==" in named.stderr
    result = json.loads(run_after(WITHOUT_THE_EXTRA, "compare", "sine", "--format", "json").stdout)
    assert [run["runtime"]["name"] for run in result["runs"]] == ["baseline", "baseline-small"]
    assert codes(result) == {"only_baseline"}


def test_it_can_be_turned_off(cli, monkeypatch):
    monkeypatch.setenv("MICROBENCH_DISABLE", "other, iree")
    done = cli("compare", "sine.tflite", "--runtime", "iree")
    assert done.returncode == 2 and "MICROBENCH_DISABLE" in done.stderr


def test_loading_the_plug_in_loads_no_compiler():
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    loaded = set(run_after(report, "compare", "sine", "--runtime", "baseline").stderr.split())
    assert "microbench.iree.runtime" in loaded
    assert not loaded & {"iree", "tosa_converter_for_tflite", "microbench.iree.compiler"}


@needs_iree
def test_it_joins_a_plain_compare_and_is_compiled_once(compare):
    arguments = ("sine.tflite", "--board", "qemu-m3")
    result = compare(*arguments)
    baseline, iree = result["runs"]
    assert [run["runtime"]["name"] for run in result["runs"]] == ["baseline", "iree"]
    assert (baseline["status"], iree["status"]) == ("ok", "ok")
    assert iree["check"]["operators_checked"] == 3
    assert codes(result) == {"kernels_only"}
    Path("r.json").write_text(json.dumps(result))
    opening = " ".join(microbench.report("r.json").partition("\n\n")[0].split())
    assert opening.endswith("The figures of iree count only the kernels, with no runtime.")
    # Its 321 weights, not the larger file. The compiler turns a few of them into instructions.
    assert 288 * 4 <= iree["memory"]["flash_model"] <= 321 * 4

    no_tools = BROKEN_TOOL.format(word="model.tflite", script="exit 1")
    again = run_after(no_tools, "compare", *arguments, "--format", "json")
    assert json.loads(again.stdout) == result


@needs_iree
@pytest.mark.parametrize("core", ["m0", "m55"])
def test_float_kernels_are_right_on_other_cores(compare, core, monkeypatch):
    Path("a space").mkdir()
    monkeypatch.setenv("TMPDIR", str(Path("a space").absolute()))
    (run,) = compare("sine.tflite", "--runtime", "iree", "--board", f"qemu-{core}")["runs"]
    assert (run["status"], run["check"]["operators_checked"]) == ("ok", 3)


@needs_iree
def test_a_result_inside_a_padded_buffer_is_judged(compare):
    arguments = (padded_convolutions(), "--runtime", "iree", "--board", "qemu-m4")
    (run,) = compare(*arguments)["runs"]
    assert (run["status"], run["check"]["operators_checked"]) == ("ok", 3)
    rows = [(each["op"], each["calls"], each["macs"]) for each in run["operators"]]
    assert rows == [("CONV_2D", 1, 1080), ("CONV_2D", 1, 1080), ("RESHAPE", 1, None)]

    done = run_after(SKIPPED_KERNEL, "compare", *arguments, "--format", "json")
    (broken,) = json.loads(done.stdout)["runs"]
    assert broken["status"] == "wrong_output"
    assert broken["check"]["first_wrong_operator"]["index"] == 1


@needs_iree
def test_fused_operators_share_a_row_and_do_not_count_as_checked(cli, compare):
    result = compare(saved(dense_chain(4)), "--board", "qemu-m4")
    baseline, iree = result["runs"]
    rows = [(each["index"], each["op"], each["fused"]) for each in iree["operators"]]
    assert rows == [(0, "FULLY_CONNECTED+TANH", [1]), (2, "FULLY_CONNECTED+TANH", [3])]
    assert (iree["status"], iree["check"]["operators_checked"]) == ("ok", 0)
    assert codes(result) == {"kernels_only", "weak_check"}

    Path("result.json").write_text(json.dumps(result))
    table = cli("report", "result.json", "--details").stdout
    row = next(line for line in table.splitlines() if line.startswith("0 FULLY_CONNECTED+TANH"))
    both = sum(each["time"] for each in baseline["operators"][:2])
    assert {f"{both:,}", f"{iree['operators'][0]['time']:,}"} <= set(row.split())


@needs_iree
def test_a_result_that_the_next_operator_was_folded_into_is_not_called_wrong(compare):
    builder = ModelBuilder()
    scores = builder.input((1, 10), "int8", scale=0.03)
    signed = builder.tensor((1, 10), "int8", scale=1 / 256, zero_point=-128)
    builder.operator("SOFTMAX", [scores], signed, beta=1.0)
    unsigned = builder.operator("QUANTIZE", [signed], builder.tensor((1, 10), "uint8", 1 / 256))
    (run,) = compare(saved(builder.build([unsigned])), "--runtime", "iree")["runs"]
    assert run["status"] == "ok"
    assert [each["op"] for each in run["operators"]] == ["SOFTMAX+QUANTIZE"]


@needs_iree
@pytest.mark.parametrize(
    ("word", "script", "reason"),
    [
        ("model.tflite", "kill -ABRT $$", "Arm's converter crashed"),
        ("model.tflite", "sleep 60", "Arm's converter did not finish"),
        ("--compile-to=hal", "kill -SEGV $$", "IREE's compiler crashed"),
    ],
)
def test_a_tool_that_dies_ends_one_run_and_fails_nothing(word, script, reason):
    code = BROKEN_TOOL.format(word=word, script=script)
    done = run_after(code, "compare", saved(dense_chain(1)), "--format", "json")
    baseline, iree = json.loads(done.stdout)["runs"]
    assert (done.returncode, baseline["status"], iree["status"]) == (0, "ok", "unsupported")
    assert reason in iree["reason"] and "FULLY_CONNECTED" in iree["reason"]


@needs_iree
def test_a_refusal_names_the_operator_and_fails_a_run_that_was_asked_for(compare):
    builder = ModelBuilder()
    sizes = builder.operator("ABS", [builder.input((1, 4))], builder.tensor((1, 4)))
    axis = builder.constant(1, "int32")
    total = builder.operator("CUMSUM", [sizes, axis], builder.tensor((1, 4)), reverse=False)
    (run,) = compare(saved(builder.build([total])), "--runtime", "iree", status=1)["runs"]
    assert run["status"] == "unsupported" and "operator 1 (CUMSUM)" in run["reason"]


@needs_iree
def test_the_scaffold_is_the_code_that_was_measured(cli, compare):
    arguments = (padded_convolutions(), "--board", "qemu-m4")
    (said,) = compare(*arguments, "--runtime", "iree")["runs"]
    assert cli("scaffold", *arguments, "--runtime", "iree", "-o", "out").returncode == 0
    assert not any(re.search(r"\bmb_", path.read_text()) for path in Path("out").iterdir())
    assert run_scaffold(cli, arguments, self_test=True)["status"] == "ok"
    own = run_scaffold(cli, arguments, self_test=False)
    assert own["time"]["inference"] == pytest.approx(said["time"]["inference"], rel=0.05)
    assert own["memory"]["static_ram"] == said["memory"]["static_ram"]
    # The test's adapter is built for size, and so has a few more frames.
    assert own["memory"]["stack_peak"] == pytest.approx(said["memory"]["stack_peak"], abs=96)


@needs_iree
def test_every_view_says_that_the_runtime_is_left_out(cli, compare):
    result = compare("sine.tflite", "--runtime", "iree", "--board", "qemu-m3")
    Path("iree.json").write_text(json.dumps(result))
    stored = microbench.load("iree.json")
    views = [
        *(microbench.report(stored, format=each) for each in ("table", "markdown", "html")),
        *(microbench.report(stored, format=each) for each in ("csv", "junit")),
        *(
            cli("diff", "iree.json", "iree.json", "--format", each).stdout
            for each in ("table", "junit")
        ),
        cli("history", "iree.json", "iree.json").stdout,
    ]
    for view in views:
        assert "called without IREE" in " ".join(view.split())


@needs_iree
def test_operators_takes_it_only_by_name_and_a_wrong_cast_is_explained(cli):
    arguments = ("operators", "--only", "CAST.float32.to_int8", "--format", "json")
    plain = json.loads(cli(*arguments).stdout)
    assert "iree" not in {run["runtime"]["name"] for run in plain["runs"]}
    assert "slow_to_compile" in codes(plain)
    (run,) = json.loads(cli(*arguments, "--runtime", "iree").stdout)["runs"]
    assert run["probe"]["verdict"] == "wrong" and "round to nearest" in run["reason"]


@needs_iree
def test_a_resize_that_is_more_exact_than_the_references_is_right(cli):
    cases = "RESIZE_BILINEAR.int16.half_pixel_centers,RESIZE_NEAREST_NEIGHBOR.int8.enlarge"
    done = cli("operators", "--runtime", "iree", "--only", cases, "--format", "json")
    exact, wrong = json.loads(done.stdout)["runs"]
    assert (exact["probe"]["verdict"], wrong["probe"]["verdict"]) == ("right", "wrong")
    assert exact["check"]["max_error"] > 16 and "rounds them down" in wrong["reason"]


@needs_iree
def test_export_must_be_told_the_core(cli):
    done = cli("export", "sine.tflite", "--runtime", "iree", "-o", "out")
    assert done.returncode == 2 and "--board" in done.stderr


@needs_iree
def test_a_users_own_runtime_of_that_name_keeps_it(compare, config):
    register(config, iree="SPIN=1")
    runtimes = [run["runtime"] for run in compare(MODEL)["runs"]]
    assert [each["adapter"] for each in runtimes if each["name"] == "iree"] == ["toy_runtime.c"]


@needs_iree
def test_exported_firmware_is_measured_and_says_what_it_is(cli, compare):
    model, chosen = padded_convolutions(), ("--runtime", "iree", "--board", "qemu-m4")
    assert cli("export", model, *chosen, "-o", "the export").returncode == 0
    with pytest.raises(AssertionError, match="add ASM to the languages"):
        compile_project("C")
    with blank_board() as board:
        board.flash(compile_project("C;ASM"))
        result = compare(model, "--no-flash", "--port", board.port)
    (run,), (ours,) = result["runs"], compare(model, *chosen)["runs"]
    assert (run["status"], run["check"]["operators_checked"]) == ("ok", 3)
    instructions = run["time"]["inference"] / TICKS_PER_INSTRUCTION
    assert instructions == pytest.approx(ours["time"]["inference"], rel=0.05)
    assert run["memory"]["flash_model"] is None  # only the linker knows of all the weights
    assert "kernels_only" in codes(result)
