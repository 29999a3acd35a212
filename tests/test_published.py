"""What the project publishes is what the product renders from the committed results."""

import re
from collections import Counter
from itertools import product
from operator import attrgetter, truediv
from pathlib import Path

import pytest

import microbench

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "results"
INTERPRETERS = ("tf-micro", "luci-interpreter", "onert-micro")


@pytest.mark.parametrize("name", ["comparison", "matched", "chips", "releases", "executorch"])
def test_the_tables_are_rendered_from_the_results(cli, name):
    done = cli("report", RESULTS / f"{name}.json", "--format", "markdown")
    assert done.stdout == (RESULTS / f"{name}.md").read_text()
    assert not microbench.load(RESULTS / f"{name}.json").failed


def test_the_readme_quotes_the_published_figures():
    readme = " ".join((ROOT / "README.md").read_text().split())
    runs = microbench.load(RESULTS / "comparison.json").runs
    counts = Counter((run.runtime.name, run.board.name) for run in runs if run.status == "ok")
    tf_micro, luci, onert = (
        max(count for (name, _), count in counts.items() if name.startswith(interpreter))
        for interpreter in INTERPRETERS
    )
    assert (
        f"all {tf_micro}. Depending on the build and the core, onert-micro runs at most {onert}, "
        f"and luci-interpreter at most {luci}." in readme
    )

    published = (RESULTS / "README.md").read_text()
    tf_micro, luci, onert, cmsis, iree = (
        re.search(rf"^\| {name} \| [\d,]+ \| \d+ \| (\d+) \| \d+ \|$", published, re.MULTILINE)[1]
        for name in (*INTERPRETERS, "tf-micro-cmsis", "iree")
    )
    assert f"with CMSIS-NN gets {cmsis} wrong, and IREE {iree}." in readme
    assert f"gets {tf_micro} wrong, onert-micro {onert} and luci-interpreter {luci}," in readme

    row = re.search(r"\| vww_96_int8 .*", (RESULTS / "optimized.md").read_text())[0]
    ram, flash, time = (round(float(each)) for each in re.findall(r"\(-([\d.]+)%\)", row))
    assert f"{ram}% less RAM, {flash}% less flash and {time}% fewer instructions" in readme


def test_the_readme_quotes_the_published_estimates():
    readme = " ".join((ROOT / "README.md").read_text().split())
    small, large = (
        run.estimate.milliseconds
        for run in microbench.load(RESULTS / "chips.json").runs
        if (run.model.name, run.runtime.name) == ("kws_ref_model.tflite", "tf-micro-cmsis")
    )
    assert f"about {small:.0f} ms on the first chip, and {large:.1f} ms on the second" in readme


def test_the_answer_counts_the_models_that_are_ok():
    runs = microbench.load(RESULTS / "comparison.json").runs
    counts = Counter((run.runtime.name, run.board.name) for run in runs if run.status == "ok")
    for name, board in product(INTERPRETERS, {run.board.name for run in runs}):
        row = f"| {name} | {counts[name, board]} | {counts[f'{name}-cmsis', board]} |"
        assert row in (RESULTS / "README.md").read_text()


@pytest.mark.parametrize("model", ["sine", "sine_int8", "ad01_int8", "pretrainedResnet"])
def test_the_answers_ratios_are_those_of_the_matched_builds(model):
    runs = microbench.load(RESULTS / "matched.json").runs
    by_name = {run.runtime.name: run for run in runs if run.model.name == f"{model}.tflite"}
    stock, for_speed, for_size = (
        (by_name[f"luci-interpreter-cmsis{luci}"], by_name[f"tf-micro-cmsis{tf}"])
        for luci, tf in (("", ""), ("-speed", ""), ("", "-size"))
    )
    for pair, goal in ((for_speed, "speed"), (for_size, "size")):
        assert {run.runtime.build.optimisation for run in pair} == {goal}
    columns = [(pair, "time.inference") for pair in (stock, for_speed, for_size)]
    columns += [(for_speed, "memory.ram_total"), (for_speed, "memory.flash_runtime")]
    ratios = (f"{truediv(*map(attrgetter(figure), pair)):.2f}" for pair, figure in columns)
    assert f"| {model} | {' | '.join(ratios)} |" in (RESULTS / "README.md").read_text()


def test_the_answer_on_executorch_has_the_ratios_of_its_result():
    runs = microbench.load(RESULTS / "executorch.json").runs
    found = {(run.model.name, run.board.name, run.runtime.name): run for run in runs}
    cores, chips = ("qemu-m4", "qemu-m55"), ("stm32l4r5", "stm32h743")
    columns = [*product(["time.inference"], cores), *product(["estimate.cycles"], chips)]
    columns += product(["memory.ram_total", "memory.flash_total"], cores)
    right = [run for run in runs if (run.runtime.name, run.status) == ("executorch", "ok")]
    assert all(run.check.operators_checked == len(run.operators) for run in right)
    models = {run.model.name for run in right}
    assert len(models) == 9
    for model in models:
        pairs = (
            [attrgetter(figure)(found[model, board, x]) for x in ("executorch", "tf-micro-cmsis")]
            for figure, board in columns
        )
        ratios = " | ".join(f"{truediv(*pair):.2f}" for pair in pairs)
        assert f"| {Path(model).stem} | {ratios} |" in (RESULTS / "README.md").read_text()


def test_the_demo_sets_stored_runtimes_beside_a_live_baseline(compare):
    runs = compare("sine.tflite", "--runtime", "baseline", "--with", RESULTS / "sine.json")["runs"]
    stored = {run["runtime"]["name"] for run in runs if run["stored"]}
    assert {"tf-micro", "luci-interpreter"} <= stored
    assert (runs[0]["runtime"]["name"], runs[0]["stored"]) == ("baseline", False)


def test_the_demos_runs_are_those_of_the_published_comparison():
    published = microbench.load(RESULTS / "comparison.json").runs
    for run in microbench.load(RESULTS / "sine.json").runs:
        assert run in published
