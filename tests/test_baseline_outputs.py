"""The generated C, compiled for this machine, gives the answers of LiteRT and tf-micro."""

import ctypes
import shutil
import subprocess
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from model_builder import RANDOM_OPERATORS, ModelBuilder, dense_chain, random_model, read_model

from microbench.model.graph import Array, Model
from microbench.model.load import load_model
from microbench.runtimes.baseline import generate
from microbench.support.files import FIRMWARE

MB_OK, MB_NO_MEMORY = 0, 3
GUARD = 64
FLAGS = ["-std=gnu11", "-Wall", "-Wextra", "-Werror", "-fPIC", "-ffp-contract=off"]
FLAGS += [f"-I{FIRMWARE / 'include'}", f"-I{FIRMWARE / 'baseline'}"]
TRACE_HOOKS = """
unsigned trace[4096], trace_length;
void mb_stopwatch_pause(void) {}
void mb_stopwatch_resume(void) {}
void mb_trace_enter(unsigned subgraph, unsigned index) { trace[trace_length++] = subgraph + index; }
void mb_trace_leave(const void *output) { trace[trace_length++] = output != NULL; }
"""

# tf-micro has no kernel for these as drawn here, and its RELU6 ignores the output's scale.
BEYOND_TF_MICRO = {"RELU_N1_TO_1", "RELU_0_TO_1", "RELU6", "QUANTIZE"}

both_types = pytest.mark.parametrize("dtype", ["float32", "int8"])


class HostBuild:
    """A model's program as a shared library."""

    def __init__(self, model: Model, objects: Path, folder: Path, traced: bool) -> None:
        program = generate(model)
        (folder / "constants").write_bytes(program.constants)
        (folder / "model.c").write_text(
            program.source
            + '__asm__(".pushsection .rodata; .balign 16; .global mb_model; '
            + 'mb_model: .incbin \\"constants\\"; .popsection");'
            + TRACE_HOOKS
        )
        kernels = [f"{objects / path.stem}.o" for path in program.kernels]
        command = ["gcc", *FLAGS, f"-DMB_TRACE={traced:d}", "-shared", "model.c", *kernels, "-lm"]
        subprocess.run([*command, "-o", "model.so"], cwd=folder, check=True)
        self.model = model
        self.library = ctypes.CDLL(str(folder / "model.so"))
        self.library.mb_input.restype = self.library.mb_output.restype = ctypes.c_void_p
        self.arena_size = self.library.mb_arena_used()
        self._memory = np.full(self.arena_size + 2 * GUARD, 0xA5, np.uint8)

    def setup(self, arena_size: int) -> int:
        arena = ctypes.c_void_p(self._memory.ctypes.data + GUARD)
        return int(self.library.mb_setup(arena, ctypes.c_size_t(arena_size)))

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        assert self.setup(self.arena_size) == MB_OK
        for index, array in enumerate(inputs):
            ctypes.memmove(self.library.mb_input(index), array.tobytes(), array.nbytes)
        assert self.library.mb_invoke() == MB_OK
        assert {*self._memory[:GUARD], *self._memory[-GUARD:]} == {0xA5}
        return [
            tensor.array(ctypes.string_at(self.library.mb_output(index), tensor.size))
            for index, tensor in enumerate(self.model.outputs)
        ]


Build = Callable[..., HostBuild]


@pytest.fixture(scope="module")
def build(tmp_path_factory: pytest.TempPathFactory) -> Build:
    if not shutil.which("gcc"):
        pytest.skip("there is no gcc for this machine")
    objects = {level: tmp_path_factory.mktemp("kernels") for level in ("-O2", "-Os")}
    for level, folder in objects.items():
        sources = sorted((FIRMWARE / "baseline").glob("*.c"))
        subprocess.run(["gcc", *FLAGS, level, "-c", *sources], cwd=folder, check=True)

    builds: dict[tuple[bytes, str, bool], HostBuild] = {}

    def compile_model(model: Model, level: str = "-O2", traced: bool = False) -> HostBuild:
        key = (model.data, level, traced)
        if key not in builds:
            builds[key] = HostBuild(model, objects[level], tmp_path_factory.mktemp("model"), traced)
        return builds[key]

    return compile_model


def random_inputs(model: Model, seed: int = 0) -> list[Array]:
    random = np.random.default_rng(seed)
    return [
        np.asarray(random.normal(0, 3, tensor.shape), np.float32)
        if tensor.dtype == "float32"
        else tensor.array(random.bytes(tensor.size))
        for tensor in model.inputs
    ]


def litert(model: Model, inputs: Sequence[Array]) -> list[Array]:
    interpreter = Interpreter(
        model_content=model.data, experimental_op_resolver_type=OpResolverType.BUILTIN_REF
    )
    interpreter.allocate_tensors()
    for index, array in zip(model.main.inputs, inputs, strict=True):
        interpreter.set_tensor(index, array)
    interpreter.invoke()
    return [interpreter.get_tensor(index) for index in model.main.outputs]


def tf_micro(model: Model, inputs: Sequence[Array]) -> list[Array]:
    runtime = pytest.importorskip("tflite_micro.python.tflite_micro.runtime")
    interpreter = runtime.Interpreter.from_bytes(model.data, arena_size=1 << 20)
    for index, array in enumerate(inputs):
        interpreter.set_input(array, index)
    interpreter.invoke()
    return [interpreter.get_output(index) for index in range(len(model.outputs))]


def assert_same(actual: Sequence[Array], expected: Sequence[Array], steps: int = 0) -> None:
    for index, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        rtol, atol = (1e-5, 1e-6) if ours.dtype == np.float32 else (0, steps)
        np.testing.assert_allclose(
            ours.astype(float), theirs.astype(float), rtol, atol, err_msg=f"output {index}"
        )


def assert_matches_litert(build: HostBuild) -> None:
    for seed in range(3):
        inputs = random_inputs(build.model, seed)
        assert_same(build.run(inputs), litert(build.model, inputs))


@cache
def cases_of(op: str, dtype: str) -> Model:
    return read_model(random_model([op], dtype, cases=40 if "_2D" in op else 16))


@pytest.mark.parametrize("op", RANDOM_OPERATORS)
@both_types
def test_operator_matches_litert(build: Build, op: str, dtype: str) -> None:
    assert_matches_litert(build(cases_of(op, dtype)))


@pytest.mark.parametrize("op", sorted(RANDOM_OPERATORS.keys() - BEYOND_TF_MICRO))
@both_types
def test_operator_matches_tf_micro(build: Build, op: str, dtype: str) -> None:
    model = cases_of(op, dtype)
    inputs = random_inputs(model)
    assert_same(build(model).run(inputs), tf_micro(model, inputs), steps=1)


@pytest.mark.parametrize("op", ["FULLY_CONNECTED", "DEPTHWISE_CONV_2D"])
@both_types
def test_kernels_built_for_size_match_litert(build: Build, op: str, dtype: str) -> None:
    assert_matches_litert(build(cases_of(op, dtype), "-Os"))


def test_quantize_rounds_halves_away_from_zero_and_saturates(build: Build) -> None:
    values = np.array([0.5, -0.5, 1.5, -2.5, 0.49999997, 1e30, -np.inf], np.float32)
    builder = ModelBuilder()
    source = builder.input(values.shape)
    output = builder.operator("QUANTIZE", [source], builder.tensor(values.shape, "int8", 1.0))
    (result,) = build(read_model(builder.build([output]))).run([values])
    assert result.tolist() == [1, -1, 2, -3, 0, 127, -128]


@pytest.mark.parametrize("seed", range(4))
def test_sharing_the_arena_never_spoils_a_live_tensor(build: Build, seed: int) -> None:
    """A tangle of aliases, operators that work in place, and tensors that wait long for use."""
    random = np.random.default_rng(seed)
    builder = ModelBuilder()
    values = {builder.input((1, width)): width for width in (1, 3, 8)}
    for _ in range(60 if seed else 400):
        source = int(random.choice(list(values)[-5:] if random.random() < 0.5 else list(values)))
        op = str(random.choice(["TANH", "SUB", "RESHAPE", "FULLY_CONNECTED"]))
        inputs, width = [source], values[source]
        options: dict[str, object] = {"fusedActivationFunction": 0}
        if op == "SUB":
            inputs.append(int(random.choice([v for v in values if values[v] in (1, width)])))
            random.shuffle(inputs)
        elif op == "FULLY_CONNECTED":
            width = int(random.choice([1, 3, 8]))
            inputs += [builder.constant(random.normal(0, 0.3, (width, values[source]))), -1]
        else:
            options = {"newShape": [1, width]} if op == "RESHAPE" else {}
        values[builder.operator(op, inputs, builder.tensor((1, width)), **options)] = width
    assert_matches_litert(build(read_model(builder.build(list(values)[:: 7 if seed else 3]))))


def flatten_by_shape() -> Model:
    """What the converter makes of Flatten when the batch is dynamic."""
    builder = ModelBuilder()
    source = builder.input((2, 3, 4))
    zero, one, twelve = (builder.constant(value, "int32") for value in ([0], [1], 12))
    shape = builder.operator("SHAPE", [source], builder.tensor((3,), "int32"), outType=2)
    batch = builder.operator(
        "STRIDED_SLICE", [shape, zero, one, one], builder.tensor((), "int32"), shrinkAxisMask=1
    )
    packed = builder.operator("PACK", [batch, twelve], builder.tensor((2,), "int32"), valuesCount=2)
    flat = builder.operator("RESHAPE", [source, packed], builder.tensor((2, 12)))
    tail = builder.operator(
        "STRIDED_SLICE", [shape, one, zero, one], builder.tensor((2,), "int32"), endMask=1
    )
    sizes = builder.operator("CONCATENATION", [packed, tail], builder.tensor((4,), "int32"), axis=0)
    return read_model(builder.build([flat, sizes]))


def test_shape_arithmetic_is_folded(build: Build) -> None:
    model = flatten_by_shape()
    assert generate(model).kernels == ()
    assert_matches_litert(build(model))


def test_every_operator_is_traced_even_without_code(build: Build) -> None:
    traced = build(flatten_by_shape(), traced=True)
    traced.run(random_inputs(traced.model))
    length = ctypes.c_uint.in_dll(traced.library, "trace_length").value
    trace = list((ctypes.c_uint * length).in_dll(traced.library, "trace"))
    assert trace[0::2] == [0, 1, 2, 3, 4, 5]
    assert trace[1::2] == [0, 0, 0, 1, 0, 0], "only RESHAPE has a buffer"


def test_a_long_model_runs_in_order(build: Build) -> None:
    assert_matches_litert(build(read_model(dense_chain(200))))


def test_setup_refuses_an_arena_one_byte_short(build: Build) -> None:
    chain = build(read_model(dense_chain(2, width=8)))
    assert (chain.setup(63), chain.setup(64)) == (MB_NO_MEMORY, MB_OK)


@pytest.mark.parametrize(
    "name",
    [
        "public/ad01_int8",
        "public/kws_ref_model",
        "public/micro_speech_quantized",
        "public/pretrainedResnet",
        "public/pretrainedResnet_quant",
        "public/vww_96_int8",
        "converter/cnn_dynamic_batch",
        "converter/cnn_int8_float_io",
        "converter/cnn_int8_uint8_io",
        "converter/two_inputs_two_outputs",
    ],
)
def test_real_model_matches_litert(
    build: Build, shared_model: Callable[[str], Path], name: str
) -> None:
    assert_matches_litert(build(load_model(shared_model(f"{name}.tflite"))))


@both_types
def test_slices_match_litert(build: Build, dtype: str) -> None:
    random, builder, outputs = np.random.default_rng(0), ModelBuilder(), []
    details = {"scale": 0.1} if dtype == "int8" else {}
    for case in range(24):
        shape = random.integers(1, 6, 1 + case % 4)
        corner = random.integers(0, shape)
        sizes = random.integers(1, shape - corner + 1)
        stated = np.where((corner + sizes == shape) & (case % 3 == 0), -1, sizes)
        bounds = [builder.constant(each, "int32") for each in (corner, stated)]
        inputs = [builder.input(shape, dtype, **details), *bounds]
        outputs.append(builder.operator("SLICE", inputs, builder.tensor(sizes, dtype, **details)))
    assert_matches_litert(build(read_model(builder.build(outputs))))
