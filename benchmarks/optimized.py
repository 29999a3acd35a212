"""Optimize every public model, and write results/optimized.json and results/optimized.md.

It needs MICROBENCH_TEST_MODELS, and settings in which tf-micro-cmsis has builds for both boards.
With --render it only writes the tables again, from the JSON.
"""

import os
import sys
import tempfile
from pathlib import Path

import msgspec

import microbench
from microbench.reports.words import change
from microbench.results.metrics import FLASH, RAM, TIME

RESULTS = Path(__file__).parents[1] / "results"
RUNTIME = "tf-micro-cmsis"
LEAST_RAM = {"goal": "ram", "allow": "overlap"}
SETTINGS = [("qemu-m4", {}), ("qemu-m4", LEAST_RAM), ("qemu-m55", LEAST_RAM)]


class Row(msgspec.Struct):
    model: str
    sha256: str
    status: str
    ram: tuple[int, int]
    flash: tuple[int, int]
    instructions: tuple[int, int]
    activations: int
    least_activations: int | None
    rewrites: list[str]


class Table(msgspec.Struct):
    options: str
    library: str
    rows: list[Row]


def measure(models: list[Path | str], board: str, options: dict[str, str]) -> Table:
    rows = []
    for model in models:
        with tempfile.TemporaryDirectory() as folder:
            found = microbench.optimize(model, f"{folder}/new.tflite", RUNTIME, board, **options)
        before, after = found.before, found.after
        if found.output is None or found.left_out:
            sys.exit(f"{model} on {board}: {found.left_out or before.reason}")
        figures = [(metric.read(before), metric.read(after)) for metric in (RAM, FLASH, TIME)]
        least = found.floor.activations if found.floor else None
        rewrites = [step.name for step in found.steps]
        about = (before.model.name, before.model.sha256, after.status)
        rows.append(Row(*about, *figures, after.memory.arena_activations, least, rewrites))
        print(board, options, rows[-1], flush=True)
    flags = "".join(f" --{name} {value}" for name, value in options.items())
    runtime = after.runtime
    library = (
        f"tf-micro {runtime.version} with {runtime.build.kernels}, by {runtime.build.compiler}"
    )
    return Table(f"--board {board}{flags}", library, rows)


def render(tables: list[Table]) -> str:
    lines = [
        "# Before and after `optimize`",
        "",
        f"The runtime is {tables[0].library}.",
        "Sizes are in bytes. Activations include the kernels' scratch, and the least is that of",
        "the tensors alone. [Optimizing](../docs/optimizing.md) explains the rewrites, and",
        "`benchmarks/optimized.py` made this page.",
    ]
    for table in tables:
        lines += ["", f"## `{table.options}`", ""]
        lines += ["| Model | RAM | Flash | Instructions | Activations (least) | Rewrites |"]
        lines += ["|---|--:|--:|--:|--:|---|"]
        for row in table.rows:
            pairs = [pair_text(*pair) for pair in (row.ram, row.flash, row.instructions)]
            least = f" ({row.least_activations:,})" if row.least_activations else ""
            name = Path(row.model).stem + ("" if row.status == "ok" else f" ({row.status})")
            cells = [name, *pairs, f"{row.activations:,}{least}", ", ".join(row.rewrites) or "none"]
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def pair_text(old: int, new: int) -> str:
    return f"{old:,}" if old == new else f"{old:,} to {new:,} ({change(old, new)})"


def stored() -> list[Table]:
    return msgspec.json.decode((RESULTS / "optimized.json").read_bytes(), type=list[Table])


def main(arguments: list[str]) -> None:
    if arguments != ["--render"]:
        public = sorted(Path(os.environ["MICROBENCH_TEST_MODELS"], "public").glob("*.tflite"))
        models = [*public, "sine.tflite", "sine_int8.tflite", "digits_cnn_int8.tflite"]
        tables = [measure(models, board, options) for board, options in SETTINGS]
        (RESULTS / "optimized.json").write_bytes(msgspec.json.encode(tables) + b"\n")
    (RESULTS / "optimized.md").write_text(render(stored()))


if __name__ == "__main__":
    main(sys.argv[1:])
