"""`optimize` with real builds of tf-micro: portable kernels, CMSIS-NN, and CMSIS-NN with Helium."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
from random_graphs import Network, random_graph
from test_scaffold import run_scaffold
from toy import warned

import microbench
from microbench.board.catalogue import find_board
from microbench.model.load import load_model
from microbench.optimizing.bench import Bench
from microbench.optimizing.candidate import Candidate
from microbench.optimizing.proof import prove
from microbench.optimizing.trials import Trials
from microbench.results.metrics import FLASH, RAM
from microbench.rewriting.draft import Draft
from microbench.rewriting.memory.kernels import aligned, needs_dilation, trails
from microbench.rewriting.writer import write
from microbench.running.options import Options

BUILDS = [("tf-micro", "qemu-m3"), ("tf-micro-cmsis", "qemu-m4"), ("tf-micro-cmsis", "qemu-m55")]
ON_M4 = {"runtime": "tf-micro-cmsis", "board": "qemu-m4"}


def chain_of_every_kernel(seed):
    net = Network(seed, "float32" if seed % 8 == 7 else "int8")
    pick, builder = net.pick, net.builder
    value = net.input((1, pick(1, 5, 8, 11), pick(7, 12, 15), pick(1, 3, 4)))
    for _ in range(8):
        window, depth = net.any_window(), net.shape(value)[3]
        match pick("conv", "1x1", "depthwise", "3x3", "pool", "requantize"):
            case "conv":
                value = net.conv(value, pick(1, 5, 8, 16), **window)
            case "1x1":
                value = net.conv(value, pick(1, 6, 16, 33, 124, 130), stride=window["stride"])
            case "depthwise":
                value = net.depthwise(value, pick(1, 1, 2, 4) if depth < 20 else 1, **window)
            case "3x3":
                value = net.depthwise(value, **window | {"taps": (3, 3), "dilation": (1, 1)})
            case "pool":
                del window["dilation"]
                value = net.pool(value, pick("MAX_POOL_2D", "AVERAGE_POOL_2D"), **window)
            case "requantize" if net.dtype == "int8":
                real = builder.operator("DEQUANTIZE", [value], builder.tensor(net.shape(value)))
                value = builder.operator(
                    "QUANTIZE", [real], net.tensor(net.shape(value), (0.03, 5))
                )
                value = net.add(value, value)
    return load_model(builder.build([value]))


def overlapped_everywhere(draft, library):
    """Every output trails its input as closely as the kernels are believed to allow."""
    draft, offsets = draft.copy(), {draft.inputs[0]: 0}
    for position, operator in enumerate(draft.operators):
        if needs_dilation(draft, operator, library.kernels):
            draft.set_options(position, dilationWFactor=2)
        allowed = trails(draft, draft.operators[position], library.kernels)
        distance = allowed[0].distance if allowed else aligned(draft.ends(operator)[1].size)
        offsets[operator.outputs[0]] = offsets[operator.inputs[0]] - distance
    draft.offsets = {index: offset - min(offsets.values()) for index, offset in offsets.items()}
    draft.tried_on = library
    return draft


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.parametrize(("runtime", "board"), BUILDS)
def test_each_kernel_bears_the_overlap_that_the_planner_counts_on(
    real_runtimes, runtime, board, seed
):
    real_runtimes(runtime)
    model = chain_of_every_kernel(seed)
    original = Candidate(model, Draft.of(model))
    trials = Trials(Bench(model, find_board(board), runtime, Options()), original)
    draft = overlapped_everywhere(original.draft, trials.bench.library)
    planned = original.child(draft, "new.tflite", "overlap", "")
    trials.prepare([original, planned])
    if trials.run(original).status == "wrong_output":
        pytest.xfail(f"the library is wrong without any plan: {trials.run(original).reason}")
    assert trials.works(planned), trials.run(planned).reason
    assert [each.where for each in prove(trials, planned)] == ["device"]


def test_cmsis_nns_1x1_kernel_really_is_wrong_under_an_overlap(real_runtimes):
    real_runtimes("tf-micro-cmsis")
    net = Network()
    draft = Draft.of(load_model(net.builder.build([net.conv(net.input((1, 8, 8, 16)), 16)])))
    planned = replace(draft, offsets={draft.inputs[0]: 64, draft.outputs[0]: 0})
    runs = microbench.compare(write(planned), ["qemu-m4", "qemu-m55"], "tf-micro-cmsis").runs
    assert [run.status for run in runs] == ["wrong_output", "ok"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("runtime", "board"), BUILDS)
def test_random_graphs_in_their_smallest_form(real_runtimes, runtime, board, seed):
    real_runtimes(runtime)
    found = microbench.optimize(
        random_graph(seed), "new.tflite", runtime, board, max_ram=1, allow="overlap"
    )
    assert (found.left_out, found.evidence[0].where) == ({}, "device")
    assert RAM.read(found.after) < RAM.read(found.before)


def test_vww_fits_in_64k_and_compare_agrees(real_runtimes, shared_model):
    real_runtimes("tf-micro-cmsis")
    model = shared_model("public/vww_96_int8.tflite")
    target = {"max_ram": "64K"}
    found = microbench.optimize(model, "small.tflite", "tf-micro-cmsis", chip="nrf52840", **target)
    (run,) = microbench.compare(
        "small.tflite", (), "tf-micro-cmsis", chips="nrf52840", **target
    ).runs
    assert (found.before.status, run.status) == ("does_not_fit", "ok")
    assert (run.time, run.memory) == (found.after.time, found.after.memory)
    assert FLASH.read(run) < FLASH.read(found.before) / 3


@pytest.mark.parametrize(
    ("case", "options", "step"),
    [
        ("cures/pad_is_peak", {"max_ram": "12K"}, "pads"),
        ("cures/slow_mean", {"allow": "mean-as-pool"}, "mean-as-pool"),
        ("cures/weights_after", {}, "inside"),
        ("cures/concat_many", {}, "concatenations"),
        ("cures/argmax_int64", {"allow": "int32-indices"}, "int32-indices"),
        ("verdicts/detect_no_shapes", {}, "shapes"),
        ("verdicts/open_batch_grows", {}, "shapes"),
        ("verdicts/plan_overwrites", {}, "old-plan"),
    ],
)
def test_collected_cases_are_cured(real_runtimes, shared_case, case, options, step):
    real_runtimes("tf-micro-cmsis")
    found = microbench.optimize(shared_case(f"{case}.tflite"), "new.tflite", **ON_M4, **options)
    assert found.after.status == "ok"
    assert step in [each.name for each in found.steps]


def test_the_scaffold_of_an_overlapped_model_passes_its_self_test(cli, real_runtimes):
    runtime = real_runtimes("tf-micro-cmsis")
    found = microbench.optimize(
        "digits_cnn_int8.tflite", "new.tflite", **ON_M4, max_ram=1, allow="overlap"
    )
    assert found.overlap_tried_on
    arguments = ("new.tflite", "--board", "qemu-m4")
    assert cli("scaffold", *arguments, *runtime, "-o", "out").returncode == 0
    assert run_scaffold(cli, arguments, self_test=True)["status"] == "ok"


def test_overlap_is_warned_of_with_any_other_library(cli, compare, real_runtimes):
    real_runtimes("tf-micro", "tf-micro-cmsis")
    microbench.optimize("digits_cnn_int8.tflite", "new.tflite", **ON_M4, max_ram=1, allow="overlap")
    arguments = ("new.tflite", "--board", "qemu-m4", "--runtime", "tf-micro")
    result = compare(*arguments, "--runtime", "tf-micro-cmsis")
    assert list(warned(result, "overlap_untried")) == ["tf-micro"]
    assert "overlaps tensors" in cli("scaffold", *arguments, "-o", "out").stderr


def test_nothing_is_promised_where_set_up_decides_the_arena(cli, real_runtimes):
    """This model's tensors need less of the arena than tf-micro does to plan them."""
    target = (*real_runtimes("tf-micro-cmsis"), "--board=qemu-m4", "--max-ram=1000")
    done = cli("optimize", "sine.tflite", *target, "--allow=overlap", "-o", "new.tflite")
    said = " ".join(done.stdout.split())
    assert "Smaller tensors would save nothing" in said
    assert "--allow overlap was not used" in said
    assert "could save" not in said
    assert "which saves" not in cli("compare", "sine.tflite", *target).stdout


def test_an_offer_of_less_ram_stops_at_the_arena_that_set_up_needs(real_runtimes):
    real_runtimes("tf-micro-cmsis")
    net = Network()
    value = net.input((1, 16, 4, 8))
    for _ in range(5):
        value = net.depthwise(value, taps=(3, 3))
    model = net.classify(value)
    offered = microbench.optimize(model, "new.tflite", **ON_M4).smaller_with_overlap
    least = microbench.optimize(model, "least.tflite", **ON_M4, max_ram=1, allow="overlap").after
    assert least.memory.is_arena_set_by_setup
    assert RAM.read(offered) == RAM.read(least)


def test_an_allowed_trade_that_is_declined_comes_with_the_goal_that_takes_it(real_runtimes, cli):
    real_runtimes("tf-micro-cmsis")
    net = Network()
    Path("m.tflite").write_bytes(net.classify(net.conv(net.input((1, 4, 4, 4)), 8)))
    command = "optimize m.tflite -o new.tflite --runtime tf-micro-cmsis --board qemu-m4"
    command += " --allow dense-as-conv"
    said = " ".join(cli(*command.split()).stdout.split())
    assert re.search(r"not used\. By itself, it gives .*less flash.* give --goal flash\.", said)
    assert "was not used" not in cli(*command.split(), "--goal", "flash").stdout


@pytest.mark.parametrize("goal", [None, "flash"])
def test_a_limit_that_the_best_model_meets_does_not_cost_a_rewrite(real_runtimes, cli, goal):
    real_runtimes("tf-micro-cmsis")
    command = ["optimize", "digits_cnn_int8.tflite", "--allow", "dense-as-conv", "-o", "new.tflite"]
    command += ["--runtime", "tf-micro-cmsis", "--board", "qemu-m4", "--format", "json"]
    command += ["--goal", goal] if goal else []

    def written(*more):
        done = cli(*command, *more)
        memory = json.loads(done.stdout)["runs"][-1]["memory"]
        assert done.returncode == 0
        return memory["ram_total"], memory["flash_runtime"] + memory["flash_model"], done.stderr

    ram, flash, screen = written()
    if goal:
        assert written("--max-ram", ram)[:2] == (ram, flash)
    offer = re.search(r"(--allow overlap .*?) can give", " ".join(screen.split()))[1]
    less_ram, its_flash, _ = written(*offer.split())
    assert less_ram < ram and its_flash < 1.02 * flash
