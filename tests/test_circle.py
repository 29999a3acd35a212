"""Conversion to circle, read back with the schema that ONE's makers publish."""

from pathlib import Path

import pytest
from circle_schema.v0_4.circle.Model import Model as OldCircle
from circle_schema.v0_8.circle.BuiltinOperator import BuiltinOperator
from circle_schema.v0_8.circle.Model import Model as Circle
from toy import MODEL, by_name, codes, register

from microbench.model import circle
from microbench.support.files import BUNDLED_MODELS


@pytest.mark.parametrize("schema", [Circle, OldCircle])
def test_a_converted_model_reads_as_circle(cli, schema):
    tables = circle.unpack((BUNDLED_MODELS / "sine.tflite").read_bytes())
    tables.operatorCodes[0].builtinCode = 0  # as in an older file
    tables.buffers[0].data = []
    tables.subgraphs[0].debugMetadataIndex = 1
    Path("old.tflite").write_bytes(circle.pack(tables, b"TFL3"))
    assert cli("convert", "old.tflite", "-o", "sine.circle").returncode == 0

    data = Path("sine.circle").read_bytes()
    assert schema.ModelBufferHasIdentifier(data, 0)
    model = schema.GetRootAs(data, 0)
    code = model.OperatorCodes(0)
    assert code.BuiltinCode() == code.DeprecatedBuiltinCode() == BuiltinOperator.FULLY_CONNECTED
    assert model.Buffers(0).DataIsNone()
    assert OldCircle.GetRootAs(data, 0).Subgraphs(0).DataFormat() == 0


def test_a_circle_model_is_checked_and_goes_to_the_runtimes_that_read_it(cli, compare, config):
    register(config, toy="")
    cli("convert", MODEL, "-o", "toy.circle")
    result = compare("toy.circle")
    assert [(name, run["status"]) for name, run in by_name(result).items()] == [("baseline", "ok")]
    assert "format" in codes(result)
    assert compare("toy.circle", "--runtime", "toy", status=1)["runs"][0]["status"] == "unsupported"


def test_convert_never_overwrites_its_input(cli, config):
    register(config)
    before = Path(MODEL).read_bytes()
    assert cli("convert", MODEL, "-o", MODEL).returncode == 2
    assert Path(MODEL).read_bytes() == before
