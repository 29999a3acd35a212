"""Models as people have them: C arrays of any style, open axes, and known trouble with its cure."""

import json
from pathlib import Path

import numpy as np
import pytest
from model_builder import SAME, ModelBuilder, dense_chain
from test_bad_input import SINE, refusal
from toy import codes, warned

import microbench

OTHER = dense_chain(1)


def listed(values, form="{:#x}"):
    return ", ".join(map(form.format, values))


def escaped(data):
    lines = (data[at : at + 16] for at in range(0, len(data), 16))
    return "\n".join('"' + "".join(f"\\{byte:03o}" for byte in line) + '"' for line in lines)


C_STYLES = {
    "signed": f"const int8_t m[] = {{{listed(np.frombuffer(SINE, 'i1'), '{}')}}};",
    "octal": f"char m[3088] = {{{listed(SINE, '0{:o}')}}};",
    "words": f"static const uint32_t m[] = {{{listed(np.frombuffer(SINE, '<u4'), '{:#x}UL')}}};",
    "halves": f"const short m[] PROGMEM = {{{listed(np.frombuffer(SINE, '<i2'), '{}')}}};",
    "after an int": f"int n = 3;\n#define int32 1\nalignas(8) const BYTE m[] = {{{listed(SINE)}}};",
    "octal string": f"const char m[] =\n{escaped(SINE)};",
    "hex string": 'const char *m = "' + "".join(f"\\x{byte:02x}" for byte in SINE) + '";',
    "bare list": f"  {listed(SINE)}\n",
    "if 0": f"#if 0\nchar m[] = {{{listed(OTHER)}}};"
    f"\n#else\nchar m[] = {{{listed(SINE)}}};\n#endif",
    "if 1": f"#ifndef M_H\n#if 1\nchar m[] = {{{listed(SINE)}}};\n#else\n#ifdef X\n#endif\n"
    f"char m[] = {{{listed(OTHER)}}};\n#endif\n#endif",
    "two sides": "#ifdef AVR\nconst char m[] PROGMEM = {\n#else\nconst char m[] = {\n#endif\n"
    f"{listed(SINE)}}};",
    "in a struct": f"namespace a {{ struct blob m = {{ 3088, {{{listed(SINE)}}} }}; }}",
    "commented": f"/* char old[] = {{{listed(OTHER)}}}; */"
    f"char m[] = {{ // it's new\n{listed(SINE)}}};",
}


@pytest.mark.parametrize("style", C_STYLES)
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_c_array_of_any_style_is_the_same_model(style, newline):
    Path("model.h").write_text(C_STYLES[style], newline=newline)
    assert microbench.inspect("model.h").sha256 == microbench.inspect("sine").sha256


def test_of_several_arrays_the_user_chooses(cli, compare):
    Path("m.h").write_text(
        f"char first[] = {{{listed(OTHER)}}};\nchar second[] = {{{listed(SINE)}}};"
    )
    assert "2 models (first, second); choose one, as in m.h:first" in refusal(cli("inspect", "m.h"))
    assert "'second'" in refusal(cli("inspect", "m.h:secnd"))
    (run,) = compare("m.h:second", "--runtime", "baseline")["runs"]
    assert (run["model"]["name"], run["model"]["macs"]) == ("m.h:second", 288)


def one_operator(op, dtype="float32", **details):
    builder = ModelBuilder()
    source = builder.input(details.pop("shape", (1, 4)), dtype, **details)
    return builder.build([builder.operator(op, [source], builder.tensor((1, 4), dtype))])


@pytest.mark.parametrize(
    ("data", "phrase"),
    [
        (b"00000000: 1c00 0000 5446 4c33 1400 2000  ....TFL3.. .\n", "xxd -i"),
        (b'#include "incbin.h"\nINCBIN(m, "nets/kws.tflite");\n', "only includes nets/kws.tflite"),
        (b'asm(".incbin \\"kws.tflite\\"\\n");\n', "only includes kws.tflite"),
        (f"char m[] = {{{listed(SINE)},\n#ifdef A\n0\n#endif\n}};".encode(), "within the array m"),
        (b"TfLiteStatus tflite_learn_5_invoke();\n", "compiled to C++"),
        (one_operator("TANH", shape=(-1, 4)), "negative dimension"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_only_looks_like_a_model_is_named(cli, data, phrase):
    Path("model.cc").write_bytes(data)
    assert phrase in refusal(cli("inspect", "model.cc"))


def test_a_model_needs_no_identifier(compare):
    Path("bare.tflite").write_bytes(SINE[:4] + bytes(4) + SINE[8:])
    compare("bare.tflite", "--runtime", "baseline")


@pytest.fixture
def open_image():
    builder = ModelBuilder()
    image = builder.input((1, 1, 1, 1), name="serving_default_image:0", open_axes=(0, 1, 2))
    operands = [image, builder.constant(np.ones((2, 3, 3, 1))), builder.constant([0, 1])]
    features = builder.tensor((1, 1, 1, 2), open_axes=(0, 1, 2))
    builder.operator("CONV_2D", operands, features, padding=SAME, strideH=2, strideW=2)
    Path("open.tflite").write_bytes(builder.build([features]))
    return ("open.tflite", "--runtime", "baseline")


def test_open_axes_are_named_until_a_shape_is_given(cli, compare, open_image):
    assert "image is 1x?x?x1" in warned(compare(*open_image), "open_axes")[None]
    np.save("image.npy", np.ones((8, 12), np.float32))
    result = compare(*open_image, "--shape", "image=1x8x12x1", "--input", "image.npy")
    assert not codes(result)
    assert result["runs"][0]["model"]["macs"] == 4 * 6 * 2 * 9
    Path("suite.toml").write_text(
        'models = ["open.tflite"]\nruntimes = ["baseline"]\nboards = ["qemu-m3"]\n'
        'shape = "1,8,12,1"\ninput = "image.npy"'
    )
    assert cli("run", "suite.toml", "-o", "result.json").returncode == 0
    assert json.loads(Path("result.json").read_text()) == result
    assert microbench.inspect("open.tflite", shape=(1, 8, 12, 1)).outputs[0].shape == (1, 4, 6, 2)


@pytest.mark.parametrize(
    ("shape", "phrase"),
    [
        ("1x8x8x3", "is 1x?x?x1, which 1x8x8x3 does not fit"),
        ("8x8", "does not fit"),
        ("1x0x8x1", "not a shape"),
        ("imag=1x8x8x1", "'image'"),
        ("1x99999x99999x1", "limit"),
    ],
)
def test_a_wrong_shape_is_explained(cli, open_image, shape, phrase):
    assert phrase in refusal(cli("compare", *open_image, "--shape", shape))


def test_a_refusal_names_every_missing_operator_and_the_cure(compare):
    builder = ModelBuilder()
    value = builder.input((1, 4))
    for op in ("NEG", "TANH", "NEG", "ethos-u"):
        value = builder.operator(op, [value], builder.tensor((1, 4)))
    Path("npu.tflite").write_bytes(builder.build([value]))
    (run,) = compare("npu.tflite", "--runtime", "baseline", status=1)["runs"]
    assert "no kernel for operator 0 (NEG) or operator 3 (ethos-u)." in run["reason"]
    assert "compiled by Vela" in run["reason"] and "from before that step" in run["reason"]


@pytest.mark.parametrize(
    ("op", "call", "trouble"),
    [
        ("SignalFilterBankLog", "AddFilterBankLog()", []),
        ("TFLM_DECODE", "AddDecode()", []),
        ("CUMSUM", "AddCumSum()", []),
        ("SELECT", None, []),
        ("Add", 'AddCustom("Add", ...)', ["custom"]),
    ],
)
def test_inspect_gives_each_operators_resolver_call(op, call, trouble):
    found = microbench.inspect(one_operator(op))
    assert [(each.op, each.resolver_call) for each in found.kinds] == [(op, call)]
    assert [each.code for each in found.trouble] == trouble


@pytest.mark.parametrize(
    ("name", "runtime", "phrase"),
    [
        ("hybrid_dense", "tf-micro", "representative_dataset"),
        ("cnn_default_float", "luci-interpreter", "batch_size=1"),
        ("dilated", "tf-micro", "batch_size=1"),
        ("conv_uint8", "tf-micro", "Convert it to int8"),
        ("npu", "tf-micro", "compiled by Vela"),
        ("myscale", "tf-micro", 'operators."MyScale" = '),
    ],
)
def test_a_real_runtimes_failure_comes_with_its_cure(
    compare, real_runtimes, shared_case, name, runtime, phrase
):
    model = shared_case(f"models/{name}.tflite")
    assert phrase in compare(model, *real_runtimes(runtime), status=1)["runs"][0]["reason"]


def test_inspect_says_what_each_registered_runtime_lacks(real_runtimes):
    real_runtimes("tf-micro", "luci-interpreter")
    refusals = microbench.inspect(one_operator("CUMSUM")).refusals
    assert refusals["tf-micro"] is None
    assert "CUMSUM" in refusals["luci-interpreter"]
