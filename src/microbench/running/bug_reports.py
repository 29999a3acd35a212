"""Save the matrix's wrong and crashing cases, each with all that a bug report needs."""

import io
import shlex
import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from microbench.check.reference import NAME, Evaluator, outputs_of, reference_for
from microbench.matrix.family import MatrixCase
from microbench.model.graph import Model, Tensors
from microbench.results.grouping import grouped
from microbench.results.matrix import is_fault, probe_of
from microbench.results.schema import Result, Run
from microbench.support import host_worker
from microbench.support.files import write_atomically

_HOST_SECONDS = 60


def save_failures(result: Result, cases: Sequence[MatrixCase], folder: Path) -> int:
    """Write a folder for each failing case, and return how many there are."""
    failing = grouped((run.model.name, run) for run in result.runs if is_fault(run))
    for case in (case for case in cases if case.file_name in failing):
        model, samples = case.build()
        expected = host_worker.call(_right_outputs, model, samples, timeout=_HOST_SECONDS)
        files = {
            "model.tflite": model.data,
            "input.npz": _as_npz("input", samples),
            "expected.npz": _as_npz("output", expected),
            "README.txt": _readme(case, model, failing[case.file_name]).encode(),
        }
        for name, data in files.items():
            write_atomically(folder / case.name / name, data)
    return len(failing)


def _right_outputs(model: Model, samples: Sequence[Tensors]) -> list[Tensors]:
    evaluator = Evaluator(reference_for(model))
    return [outputs_of(model, evaluator.walk(inputs)) or () for inputs in samples]


def _as_npz(role: str, samples: Sequence[Tensors]) -> bytes:
    file, columns = io.BytesIO(), enumerate(zip(*samples, strict=True))
    np.savez(file, allow_pickle=False, **{f"{role}_{n}": np.stack(each) for n, each in columns})
    return file.getvalue()


def _readme(case: MatrixCase, model: Model, runs: Sequence[Run]) -> str:
    operator = model.main.operators[0]
    lines = [
        case.name,
        "",
        f"Inputs:  {', '.join(map(str, model.inputs_of(operator)))}",
        f"Outputs: {', '.join(map(str, model.outputs_of(operator)))}",
        f"Options: {', '.join(f'{k}={v}' for k, v in operator.options.items()) or 'none'}",
        "",
        "input.npz has an array for each input of model.tflite, with the samples along its first",
        f"axis. expected.npz has what the {NAME} give for them, run in that order.",
    ]
    for run in runs:
        runtime = " ".join(filter(None, [run.runtime.name, run.runtime.version]))
        lines += ["", f"{runtime} on {run.board.name}: {probe_of(run).verdict}"]
        lines += textwrap.wrap(run.reason or "", 100, initial_indent="  ", subsequent_indent="  ")
        command = ["microbench", "compare", "model.tflite", "--input", "input.npz"]
        command += ["--runtime", run.runtime.name, "--board", run.board.name]
        lines.append(f"  To see it again: {shlex.join(command)}")
    return "\n".join(lines) + "\n"
