"""Bugs put into the rewrites and the planner. The checks must catch every one."""

import inspect
from importlib import import_module
from pathlib import Path

import pytest
from random_graphs import Network, are_equal_in_litert

import microbench
from microbench.board.catalogue import find_board
from microbench.model.builder import VALID
from microbench.model.load import load_model
from microbench.model.memory_plan import KernelLibrary, plan_fault
from microbench.optimizing.bench import Bench
from microbench.optimizing.candidate import Candidate
from microbench.optimizing.proof import NotProvenError, prove
from microbench.optimizing.trials import Trials
from microbench.rewriting.catalogue import REWRITES
from microbench.rewriting.draft import Draft
from microbench.rewriting.memory import kernels
from microbench.rewriting.memory.layouts import layouts_of
from microbench.rewriting.memory.planner import plan_memory
from microbench.rewriting.writer import write
from microbench.running.options import Options

# The module, a piece of its source, and what that becomes.
OF_REWRITES = {
    "constant not folded": (
        "exact.channels",
        "layer.biases + layer.weights.sum(axis=1) @ constants",
        "layer.biases",
    ),
    "zero point forgotten": (
        "exact.channels",
        "(given[0] - layer.input_zero) * dead",
        "given[0] * dead",
    ),
    "padding ignored": ("exact.channels", "(not layer.is_padded)", "True"),
    "one reader is enough": ("exact.channels", "np.logical_and.reduce", "np.logical_or.reduce"),
    "scales not moved": (
        "exact.channels",
        "quantization.scales[channel] for channel in kept",
        "quantization.scales[: len(kept)]",
    ),
    "range ignores padding": ("ranges", "if layer.is_padded:", "if False:"),
    "range ignores negative weights": ("ranges", "np.minimum(layer.weights, 0).sum(1)", "0"),
    "range clamped too low": ("ranges", "int(low), int(high)", "int(low), int(low)"),
    "any margin folds": (
        "exact.pads",
        "(same.outputs, same.margin) == (over_padded.outputs, before)",
        "same.outputs == over_padded.outputs",
    ),
    "constant scrambled": (
        "exact.constants",
        "return None if _is_integer(result) and (narrowed != values).any() else narrowed",
        "return narrowed if _is_integer(result) else narrowed.T",
    ),
    "any constants merge": ("writer", "tensor.quantization, tensor.data)", "len(tensor.data))"),
    "zero points lost": (
        "writer",
        "np.array(quantization.zero_points, np.int64)",
        "np.zeros(len(quantization.zero_points), np.int64)",
    ),
    "a name is lost": (
        "writer",
        "if self._draft.is_stripped and not is_edge:",
        "if self._draft.is_stripped:",
    ),
    "no rows above a stripe": (
        "memory.stripes",
        "first * slide.stride - slide.margin, 0",
        "first * slide.stride, 0",
    ),
    "no rows below a stripe": (
        "memory.stripes",
        "- slide.margin + slide.reach, slide.size",
        "+ 1, slide.size",
    ),
    "wrong rows kept": ("memory.stripes", "stripe.kept.start - stripe.rows[-1].start", "0"),
    "stripes out of order": (
        "memory.stripes",
        '"CONCATENATION", pieces,',
        '"CONCATENATION", pieces[::-1],',
    ),
}
OF_THE_PLANNER = {
    "trails too closely": (
        "memory.kernels",
        "int((written - still_to_read).max())",
        "int((written - still_to_read).max()) - 16",
    ),
    "margin forgotten": ("memory.kernels", "* slide.stride - slide.margin", "* slide.stride"),
    "only the first pixel": (
        "memory.kernels",
        "(written - still_to_read).max()",
        "(written - still_to_read)[0]",
    ),
    "overlaps a living input": ("memory.demands", "[1] == position", "[1] >= position"),
    "a tensor dies early": (
        "memory.planner",
        "demands.lives[tensor][1] > position",
        "demands.lives[tensor][1] > position + 1",
    ),
    "a size is short": (
        "memory.planner",
        "offset + demands.sizes[other]",
        "offset + demands.sizes[other] // 32 * 16",
    ),
    "a gap is too small": (
        "memory.planner",
        "trails.get(other), offset - size",
        "trails.get(other), offset - size // 32 * 16",
    ),
}
OF_THE_KERNELS = {
    "CMSIS-NN": ("memory.kernels", "None if needs_dilation(draft, operator, kernels) else 1", "1"),
    "CMSIS-NN with Helium": ("memory.kernels", "return _HELIUM_ROWS\n", "return 1\n"),
}


@pytest.fixture
def mutate(monkeypatch):
    def functions_of(space):
        for name, value in space.items():
            if inspect.isclass(value):
                yield from (((name, n), f) for n, f in functions_of(vars(value)))
            elif inspect.isfunction(function := inspect.unwrap(getattr(value, "__func__", value))):
                yield name, function

    def apply(name, old, new):
        module = import_module(f"microbench.rewriting.{name}")
        source, space = inspect.getsource(module), {"__name__": module.__name__}
        assert source.count(old) == 1
        exec(compile(source.replace(old, new), "mutant", "exec"), space)
        mutants = dict(functions_of({n: v for n, v in space.items() if defines(module, v)}))
        for key, function in functions_of(
            {n: v for n, v in vars(module).items() if defines(module, v)}
        ):
            if mutants[key].__code__.co_filename == "mutant":
                monkeypatch.setattr(function, "__code__", mutants[key].__code__)
        kernels._distance.cache_clear()

    def defines(module, value):
        return getattr(value, "__module__", None) == module.__name__ and callable(value)

    yield apply
    kernels._distance.cache_clear()


def everything():
    """A network in which every default rewrite has work to do, and a trap to avoid."""
    net = Network(5)
    stem = net.conv(net.input((1, 24, 8, 3)), 8, taps=(3, 3))
    value = net.add(stem, net.conv(net.conv(stem, 8, taps=(3, 3)), 8, taps=(3, 3)))
    value = net.depthwise(net.conv(value, 48), taps=(3, 3))
    value = net.conv(net.depthwise(value, taps=(3, 3), stride=(2, 2)), 8)
    value = net.conv(net.conv(value, 16, dead=8), 8)
    value = net.conv(net.with_negative_filters(net.conv(value, 16), 4), 8)
    value = net.conv(net.conv(value, 16, dead=8), 8, taps=(3, 3))
    value = net.conv(net.depthwise(net.conv(value, 16, dead=8), taps=(3, 3)), 8)
    fork = net.conv(value, 16, dead=8)
    value = net.add(net.conv(fork, 8), net.conv(fork, 8, taps=(3, 3)))
    value = net.conv(net.pad(value, (1, 1), (1, 1)), 8, taps=(3, 3), padding=VALID)
    value = net.conv(net.pad(value, (2, 0), (0, 2)), 4, taps=(3, 3), padding=VALID)
    table = net.builder.constant(net.random.integers(-99, 99, (2, 12, 4, 4)), "int8", scale=0.01)
    inputs = [table, net.builder.constant([1], "int32")]
    entry = net.builder.operator("GATHER", inputs, net.tensor((1, 12, 4, 4), (0.01, 0)))
    return net.classify(net.add(value, entry))


@pytest.fixture(scope="module")
def trials():
    """baseline has no GATHER, so LiteRT judges the steps until that is folded."""
    model = load_model(everything())
    bench = Bench(model, find_board("qemu-m3"), "baseline", Options())
    return Trials(bench, Candidate(model, Draft.of(model)))


def after_every_rewrite(trials):
    candidate = trials.original
    for rewrite in (each for each in REWRITES if each.is_exact and not each.only_repairs):
        draft, summary = next(rewrite.attempts(candidate.draft))
        candidate = candidate.child(draft, "new.tflite", rewrite.name, summary)
    layouts = list(layouts_of(candidate.draft, trials.bench.library, may_overlap=False))
    return candidate.child(layouts[-1].striped, "new.tflite", "stripes", "")


def overlapped(draft, library):
    layout = [each for each in layouts_of(draft, library, True) if not each.stripings][-1]
    return layout.with_plan(plan_memory(layout.demands), library)


def test_without_a_bug_the_proof_holds(trials):
    striped = after_every_rewrite(trials)
    assert "SLICE" in [each.op for each in striped.model.main.operators]
    planned = striped.child(overlapped(striped.draft, trials.bench.library), "new", "overlap", "")
    assert [each.where for each in prove(trials, planned)] == ["LiteRT", "device"]


@pytest.mark.parametrize("name", OF_REWRITES)
def test_the_proof_catches_a_bug_in_a_rewrite(trials, mutate, name):
    mutate(*OF_REWRITES[name])
    with pytest.raises(
        NotProvenError, match=r"differed on|not kept as they are|quantized differently"
    ):
        prove(trials, after_every_rewrite(trials))


def chain_with_a_branch():
    net = Network(1)
    stem = net.conv(net.input((1, 12, 12, 8)), 16, taps=(3, 3))
    value = net.depthwise(net.conv(stem, 32, taps=(3, 3)), taps=(3, 3))
    return load_model(net.classify(net.add(stem, net.conv(value, 16, taps=(3, 3)))))


@pytest.fixture(scope="module")
def plan_trials():
    model = chain_with_a_branch()
    bench = Bench(model, find_board("qemu-m3"), "baseline", Options())
    return Trials(bench, Candidate(model, Draft.of(model)))


@pytest.mark.parametrize("name", OF_THE_PLANNER)
def test_the_verifier_catches_a_bug_in_the_planner(plan_trials, mutate, name):
    mutate(*OF_THE_PLANNER[name])
    original = plan_trials.original
    planned = original.child(overlapped(original.draft, plan_trials.bench.library), "new", "", "")
    with pytest.raises(NotProvenError, match="still needed"):
        prove(plan_trials, planned)


@pytest.mark.parametrize("name", ["margin forgotten", "overlaps a living input"])
def test_the_device_would_catch_a_bad_plan_that_the_verifier_missed(
    plan_trials, mutate, monkeypatch, name
):
    for module in (
        "optimizing.proof",
        "optimizing.scores",
        "optimizing.trials",
        "runtimes.baseline.program",
    ):
        monkeypatch.setattr(f"microbench.{module}.plan_fault", lambda *given, **named: None)
    mutate(*OF_THE_PLANNER[name])
    original = plan_trials.original
    planned = original.child(overlapped(original.draft, plan_trials.bench.library), "new", "", "")
    with pytest.raises(NotProvenError, match="differed on"):
        prove(plan_trials, planned)


@pytest.mark.parametrize("kernel_set", OF_THE_KERNELS)
def test_the_verifier_catches_a_wrong_belief_about_cmsis_nn(mutate, kernel_set):
    net = Network()
    model = load_model(net.builder.build([net.conv(net.input((1, 8, 8, 16)), 16)]))
    library = KernelLibrary("tf-micro", "1", kernel_set, "a core")

    def fault():
        return plan_fault(load_model(write(overlapped(Draft.of(model), library))), None, kernel_set)

    assert fault() is None
    mutate(*OF_THE_KERNELS[kernel_set])
    assert fault().kind == "overwrites"


def test_a_rewrite_that_fails_its_proof_is_left_out_and_the_rest_are_kept(mutate):
    mutate(*OF_REWRITES["zero point forgotten"])
    found = microbench.optimize("digits_cnn_int8.tflite", "new.tflite")
    assert "differed on" in found.left_out["channels"]
    assert [step.name for step in found.steps][:2] == ["strip", "reshapes"]
    original = load_model("digits_cnn_int8.tflite")
    assert are_equal_in_litert(original.data, Path("new.tflite").read_bytes())
