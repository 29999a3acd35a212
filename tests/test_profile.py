"""Function profiles and cycle estimates."""

import json
import shutil
from collections import Counter

import pytest
from toy import MODEL, codes, register

from microbench.board.cores import CORES
from microbench.image.symbols import short_name
from microbench.timing.cycles import block_cycles
from microbench.timing.disassembly import parse
from microbench.timing.recording import Block


def profile(cli, *arguments):
    done = cli("profile", *arguments, "--format", "json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["runs"]


@pytest.mark.parametrize("board", ["qemu-m0", "qemu-m3", "qemu-m55"])
def test_a_known_loop_is_counted_in_its_function_and_operator(cli, config, board):
    (run,) = profile(cli, MODEL, "--board", board, *register(config, toy="SPIN=5000"))
    functions = {each["name"]: each for each in run["functions"]}
    assert functions["spin"]["self"] == 2 * 5000 + 1
    assert functions["_malloc_r"]["group"] == "allocator"
    assert functions["tanhf"]["group"] == "libc"
    assert sum(each["self"] for each in run["functions"]) == run["time"]["inference"]
    assert sum(each["self"] for each in run["stacks"]) == run["time"]["inference"]
    assert {"operator": [0, 0], "frames": ["mb_invoke", "spin"], "self": 10_001} in run["stacks"]
    assert all(s["operator"] == [0, 1] for s in run["stacks"] if "tanhf" in s["frames"])


def test_soft_float_shows_where_there_is_no_fpu(cli):
    m3, m4 = profile(
        cli, "sine", "--runtime", "baseline", "--board", "qemu-m3", "--board", "qemu-m4"
    )
    groups = [Counter(), Counter()]
    for totals, run in zip(groups, (m3, m4), strict=True):
        for function in run["functions"]:
            totals[function["group"]] += function["self"]
    assert groups[0]["soft float"] > 3 * groups[0]["kernel"] > 0
    assert groups[1]["soft float"] == 0


def test_without_a_host_compiler_only_profiling_is_lost(cli, compare, tmp_path, monkeypatch):
    # Another path to QEMU has no plugin in the cache yet.
    (tmp_path / "qemu-system-arm").symlink_to(shutil.which("qemu-system-arm"))
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("CC", "no-such-compiler")
    done = cli("profile", "sine")
    assert (done.returncode, "C compiler for the host" in done.stderr) == (2, True)
    assert "C compiler for the host" in cli("doctor").stdout
    result = compare("sine", "--clock", "64MHz")
    assert "no_estimate" in codes(result)
    assert {run["status"] for run in result["runs"]} == {"ok"}


@pytest.mark.parametrize(("board", "low", "high"), [("qemu-m0", 4, 4), ("qemu-m3", 3, 5)])
def test_the_estimate_follows_taken_branches(compare, config, board, low, high):
    """A round is a subtraction and a taken branch: 1 + 3 cycles on M0, 1 + (1 + P) on M3."""
    options = register(config, short="SPIN=1", long="SPIN=1001")
    runs = compare(MODEL, "--board", board, "--clock", "120MHz", *options)["runs"]
    short, long = (run["estimate"] for run in runs)
    assert long["cycles_low"] - short["cycles_low"] == 1000 * low
    assert long["cycles_high"] - short["cycles_high"] == 1000 * high
    assert long["milliseconds_high"] == pytest.approx(long["cycles_high"] / 120_000)


def test_no_estimate_for_a_core_that_the_method_cannot_model(compare):
    result = compare("sine", "--board", "qemu-m7", "--runtime", "baseline", "--clock", "216MHz")
    assert result["runs"][0]["estimate"] is None
    assert "overlaps instructions" in result["runs"][0]["not_measured"]["estimate"]


@pytest.mark.parametrize(
    ("core", "code", "jumps", "cycles"),
    [
        ("m0", "ldr r0, [r1]; ldr r2, [r1]; str r0, [r2]; adds r0, #1", 0, (7, 7)),
        ("m0", "push {r4, r5, lr}; muls r0, r1; bl 100", 1, (4 + 1 + 4, 4 + 32 + 4)),
        ("m0", "cmp r0, #0; beq.n 100", 0, (2, 2)),
        ("m3", "ldr r0, [r1]; ldrb r2, [r1]; ldrd r4, r5, [r1]", 0, (2 + 1 + 3, 2 + 2 + 3)),
        ("m3", "mla r0, r1, r2, r3; smlal r0, r1, r2, r3; udiv r0, r1, r2", 0, (8, 21)),
        ("m4", "mla r0, r1, r2, r3; smlal r0, r1, r2, r3; smlad r0, r1, r2, r3", 0, (3, 3)),
        ("m3", "pop {r4, r5, pc}", 1, (1 + 3 + 1, 1 + 3 + 3)),
        (
            "m3",
            "ite eq; ldreq r0, [r1]; movne r0, #0; cbz r0, 100",
            0,
            (0 + 1 + 1 + 1, 1 + 2 + 1 + 1),
        ),
        ("m3", "it ls; bxls lr", 1, (2, 5)),
        (
            "m4f",
            "vldr s0, [r0]; vfma.f32 s1, s0, s0; vdiv.f32 s0, s1, s2",
            0,
            (2 + 3 + 1, 2 + 4 + 14),
        ),
        ("m4f", "vpush {d8-d9}; vmov r0, r1, d0", 0, (5 + 2, 5 + 2)),
    ],
)
def test_sequences_counted_from_the_manuals(core, code, jumps, cycles):
    lines = (line.replace(" ", "\t", 1) for line in code.split("; "))
    instructions = parse("".join(f" {2 * i:x}:\t{line}\n" for i, line in enumerate(lines)))
    assert len(instructions) == code.count(";") + 1
    assert block_cycles(CORES[core], Block((), None, instructions, 1, jumps)) == cycles


@pytest.mark.parametrize(
    ("demangled", "short"),
    [
        ("a::b::(anonymous namespace)::Eval(TfLiteContext*, TfLiteNode*)", "b::Eval"),
        (
            "void pal::Conv<signed char, std::pair<int, int> >(int (*)(int)) [clone .isra.0]",
            "pal::Conv",
        ),
        ("operator new(unsigned int)", "operator new"),
        ("std::vector<int>::size() const", "vector::size"),
        ("kernel_dense.part.0", "kernel_dense"),
    ],
)
def test_names_are_shortened(demangled, short):
    assert short_name(demangled) == short
