"""One row of the table gives an option's keyword, flag, suite's key and check."""

import inspect
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

import microbench
from microbench.running import options as options_module
from microbench.running.option_table import CompareKeywords, SuiteKeywords, options_of
from microbench.running.options import Options

ONE_CASE = 'models = ["sine.tflite"]\nruntimes = ["baseline"]\nboards = ["qemu-m3"]\n'


def test_every_row_is_a_flag_a_keyword_and_a_field(cli):
    shown, keywords = cli("compare", "--help").stdout, inspect.signature(microbench.compare)
    for name in options_of(CompareKeywords):
        assert f"--{name.replace('_', '-')} " in shown
        assert keywords.parameters[name].kind is inspect.Parameter.KEYWORD_ONLY
    assert set(options_of(SuiteKeywords)) <= {each.name for each in fields(Options)}
    assert keywords.parameters["runs"].annotation == int | None
    with pytest.raises(TypeError, match="max_rom"):
        microbench.compare("sine.tflite", max_rom=1)


@pytest.mark.parametrize(
    ("name", "value", "hint"),
    [
        ("runs", 2.5, "give a whole number from 1"),
        ("runs", 0, "give a whole number from 1"),
        ("timeout", -1, "seconds above 0"),
        ("atol", -0.5, "from 0 up"),
        ("max_ram", "lots", "like 65536, 64K or 1M"),
        ("max_time", "soon", "like 50ms"),
        ("clock", 120, "as in 120MHz"),
        ("min_accuracy", 101, "like 95%"),
        ("input_type", "float23", "the nearest, 'float32'"),
        ("input_range", "1", "like 0,1"),
        ("label_output", -1, "from 0"),
    ],
)
def test_a_bad_value_gets_the_same_answer_everywhere(cli, name, value, hint):
    with pytest.raises(microbench.MicrobenchError, match=f"^{name} is") as refusal:
        microbench.compare("sine.tflite", **{name: value})
    assert hint in refusal.value.hint
    flag = "--" + name.replace("_", "-")
    done = cli("compare", "sine.tflite", f"{flag}={value}")
    assert (done.returncode, done.stderr) == (
        2,
        f"error: {flag} is '{value}'; {refusal.value.hint}.\n",
    )
    Path("suite.toml").write_text(f"{ONE_CASE}{name} = {value!r}\n")
    with pytest.raises(microbench.MicrobenchError, match=f"{name}: It is") as in_suite:
        microbench.run("suite.toml", "result.json")
    assert refusal.value.hint in str(in_suite.value)


def test_numbers_may_be_written_as_programs_have_them():
    parsed = Options.parse({"clock": 64e6, "max_ram": 0.8 * 1001, "runs": np.int64(3), "seed": -1})
    assert (parsed.clock, parsed.max_ram, parsed.runs, parsed.seed) == (64_000_000, 800, 3, -1)


def test_a_bad_number_of_jobs_runs_nothing_and_overwrites_nothing():
    with pytest.raises(microbench.MicrobenchError, match="jobs is -1"):
        microbench.compare("sine.tflite", jobs=-1)
    Path("suite.toml").write_text(ONE_CASE)
    Path("result.json").write_text("an earlier result")
    with pytest.raises(microbench.MicrobenchError, match="jobs is -1"):
        microbench.run("suite.toml", "result.json", jobs=-1)
    assert Path("result.json").read_text() == "an earlier result"


def test_a_suite_reads_its_data_once(monkeypatch):
    np.save("in.npy", np.float32([[0.5], [1.5]]))
    budget = '[[budget]]\nruntime = "baseline-small"\nmax_ram = "1M"\n'
    both = ONE_CASE.replace('"baseline"', '"baseline", "baseline-small"')
    Path("suite.toml").write_text(f'{both}input = "in.npy"\n{budget}')
    reads, load = [], options_module.load_dataset
    monkeypatch.setattr(options_module, "load_dataset", lambda *a: reads.append(a) or load(*a))
    runs = microbench.run("suite.toml", "result.json").runs
    assert ([run.check.inputs for run in runs], len(reads)) == ([2, 2], 1)


def test_a_second_input_does_not_replace_the_first(cli):
    done = cli("compare", "sine.tflite", "--input", "a.npy", "--input", "b.npy")
    assert done.returncode == 2
    assert "--input is given as both a.npy and b.npy" in done.stderr
