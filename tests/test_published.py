"""What the project publishes is what the product renders from the committed results."""

import re
from pathlib import Path

import pytest

import microbench

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "results"


@pytest.mark.parametrize("name", ["comparison", "releases"])
def test_the_tables_are_rendered_from_the_results(cli, name):
    done = cli("report", RESULTS / f"{name}.json", "--format", "markdown")
    assert done.stdout == (RESULTS / f"{name}.md").read_text()
    assert not microbench.load(RESULTS / f"{name}.json").failed


def test_the_readme_shows_the_published_sine_table():
    (shown,) = re.findall(r"```text\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    runs = tuple(
        run
        for run in microbench.load(RESULTS / "comparison.json").runs
        if (run.model.name, run.board.name) == ("sine.tflite", "qemu-m3")
        and run.runtime.name != "tf-micro-cmsis"
    )
    rendered = microbench.report(microbench.Result(runs=runs), format="table").splitlines()
    assert len(shown.splitlines()) > 10
    assert set(shown.splitlines()) <= set(rendered)


def test_the_demo_sets_stored_runtimes_beside_a_live_baseline(compare):
    runs = compare("sine.tflite", "--runtime", "baseline", "--with", RESULTS / "sine.json")["runs"]
    stored = {run["runtime"]["name"] for run in runs if run["stored"]}
    assert {"tf-micro", "luci-interpreter"} <= stored
    assert (runs[0]["runtime"]["name"], runs[0]["stored"]) == ("baseline", False)


def test_the_demos_runs_are_those_of_the_published_comparison():
    published = microbench.load(RESULTS / "comparison.json").runs
    for run in microbench.load(RESULTS / "sine.json").runs:
        assert run in published
