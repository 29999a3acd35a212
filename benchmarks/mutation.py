"""The check's mutation score: python benchmarks/mutation.py MODEL...

Each bug in tests/mutants.py is put into baseline's code for each model. Whether it changes a tensor
is found on the host, with other inputs than the check's. Those that do go through the real command.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from microbench.model.graph import Model, Tensor
from microbench.model.load import load_model
from microbench.runtimes.baseline import generate
from microbench.support.files import FIRMWARE

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from mutants import ADAPTER, INFERENCE_MUTANTS, KERNEL_MUTANTS, KERNELS, Laboratory

SAMPLES = 12

# Reads inputs from stdin, and writes every operator's output and the model's to stdout.
HOST_MAIN = """
#include <stdio.h>
#include "microbench_adapter.h"
static const unsigned sizes[] = {{{sizes}}};
static _Alignas(16) uint8_t arena[1 << 24];
static unsigned running;
void mb_stopwatch_pause(void) {{}}
void mb_stopwatch_resume(void) {{}}
void mb_trace_enter(unsigned subgraph, unsigned index) {{ running = index; }}
void mb_trace_leave(const void *output) {{ if (output) fwrite(output, 1, sizes[running], stdout); }}
int main(void) {{
  mb_setup(arena, sizeof arena);
  while (fread(mb_input(0), {input_size}, 1, stdin)) {{
    mb_invoke();
    fwrite(mb_output(0), 1, {output_size}, stdout);
  }}
}}
"""


def inputs_for(tensor: Tensor) -> bytes:
    """Noise of several strengths, on top of waves of several lengths."""
    random, samples = np.random.default_rng(1), []
    for _ in range(SAMPLES):
        wave = np.sin(np.arange(tensor.elements) * random.uniform(0, 0.05) + random.uniform(0, 6))
        signal = wave * random.random() + random.normal(0, random.random(), tensor.elements)
        is_float = tensor.dtype == "float32"
        samples.append(signal if is_float else np.clip(signal * 128, -128, 127))
    return np.array(samples).astype(tensor.dtype).tobytes()


def tensors_on_host(model: Model, sources: list[Path]) -> bytes:
    sizes = ", ".join(str(model.outputs_of(each)[0].size) for each in model.main.operators)
    first, last = model.inputs[0], model.outputs[0]
    main = HOST_MAIN.format(sizes=sizes, input_size=first.size, output_size=last.size)
    Path("main.c").write_text(main)
    flags = ["-O1", "-w", "-DMB_TRACE=1", f"-I{FIRMWARE / 'include'}", f"-I{KERNELS}"]
    subprocess.run(["cc", *flags, "main.c", *sources, "-lm", "-o", "host"], check=True)
    return subprocess.run(["./host"], input=inputs_for(first), capture_output=True).stdout


def outcomes(model: Model, path: Path) -> dict[str, str]:
    """For each bug that changes a tensor: the status, or the warning that caught it."""
    laboratory, kernels = Laboratory(model, Path.cwd()), list(generate(model).kernels)
    subprocess.run(
        ["cc", "-c", "-DMB_TRACE=1", f"-I{FIRMWARE / 'include'}", f"-I{KERNELS}", ADAPTER],
        check=True,
    )
    right, changing = tensors_on_host(model, [Path("adapter.o"), *kernels]), []
    for mutant in KERNEL_MUTANTS:
        mutated = laboratory.add(mutant)
        if mutated != kernels and tensors_on_host(model, [Path("adapter.o"), *mutated]) != right:
            changing.append(mutant.name)
    for name, body in INFERENCE_MUTANTS.items():
        laboratory.add_around(name, body)
        # This one is right under the hooks, which the host's build has.
        if (
            name == "skips_work_when_timed"
            or tensors_on_host(model, [Path(f"{name}.c"), *kernels]) != right
        ):
            changing.append(name)
    chosen = [word for name in changing for word in ("--runtime", name)]
    command = [sys.executable, "-m", "microbench", "compare", path, *chosen, "--format", "json"]
    result = json.loads(subprocess.run(command, capture_output=True).stdout)
    leaning = {w["runtime"] for w in result["warnings"] if w["code"] == "biased_rounding"}
    statuses = {run["runtime"]["name"]: run["status"] for run in result["runs"]}
    return statuses | dict.fromkeys(leaning, "biased_rounding")


def main(paths: list[Path]) -> None:
    totals: Counter[str] = Counter()
    for path in paths:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            os.environ["MICROBENCH_CONFIG"] = f"{folder}/microbench.toml"
            found = outcomes(load_model(path), path)
        totals.update(found.values())
        missed = [name for name, outcome in found.items() if outcome == "ok"]
        caught = f"{len(found) - len(missed)} of {len(found)} caught"
        print(f"{path.name:32}{caught:>18}  {' '.join(missed)}", flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in totals.most_common()))


if __name__ == "__main__":
    main([Path(name).absolute() for name in sys.argv[1:]])
