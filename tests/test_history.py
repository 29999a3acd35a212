"""Finding the commit: in stored results with `history`, and live with `git bisect`."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from fixtures.made_up import broken, changed, on_hardware, result, run
from msgspec.structs import replace

import microbench
from microbench.results.schema import Accuracy
from microbench.results.store import save

ROOT = Path(__file__).parents[1]


def at_commit(number, made):
    date = f"2026-01-{number // 2 + 1:02}T00:00:00Z"  # two in each second
    return result(changed(made, "runtime", commit=f"c{number:02}", date=date, depth=number))


def words(text):
    return " ".join(text.split())


def steps(results, **options):
    (series,) = microbench.history(results, **options).series
    return [(series.points[step.at].name, step.kind, step.metric) for step in series.steps]


def test_which_of_40_commits_regressed_is_on_the_first_screen(cli):
    for number in range(40):
        times = (1000 + number % 3, 8500 if number >= 27 else 7000, 1000)
        made = run(times=times, ram=1800 if number >= 9 else 2000)
        save(at_commit(number, made), f"{number * 7 % 40}.json")  # names in no useful order
    files = sorted(Path().glob("*.json"))
    text = cli("history", *files).stdout
    assert len(text.splitlines()) <= 24
    assert words(text).startswith(
        "c27 (2026-01-14) regressed: for sine on qemu-m3, alpha, time went from 10,002 to 11,500 "
        "instructions (+15.0%), all of it in operator 1 FULLY_CONNECTED. "
        "It is the only one of 40 results that did."
    )
    assert steps(files) == [("c09", "better", "ram"), ("c27", "worse", "time")]
    page = cli("history", *files, "--format", "html").stdout
    assert page.count("<svg") == 3 and ">c27 +15.0%</text>" in page
    assert len(cli("history", *files, "--format", "csv").stdout.splitlines()) == 41


def test_a_broken_stretch_hides_no_step():
    runs = [run(), broken("alpha"), broken("alpha"), run(times=(20_000,))]
    assert steps([at_commit(*each) for each in enumerate(runs)]) == [
        ("c01", "broke", None),
        ("c03", "fixed", None),
        ("c03", "worse", "time"),
    ]


def test_a_cost_that_the_time_hides_is_a_step_of_its_own():
    old, new = (changed(run(), "time", worst=worst) for worst in (11_000, 90_000))
    assert steps([result(old), result(new)]) == [("result 2", "worse", "slowest")]


def test_a_rise_from_zero_is_a_step(cli):
    exact, off = (run(accuracy=Accuracy(samples=9, mean_error=error)) for error in (0.0, 0.5))
    assert steps([result(exact), result(off)]) == [("result 2", "worse", "error")]
    for leak in (0, 16):
        save(result(changed(run(), "memory", leak=leak)), f"{leak}.json")
    text = words(cli("history", "0.json", "16.json").stdout)
    assert "leak went from 0 to 16 bytes. It is the only" in text


def test_the_answer_tells_what_was_mended_or_not_judged_from_a_regression(cli):
    retrained = changed(run(times=(20_000,)), "model", sha256="f" * 64)
    for number, made in enumerate([run(), broken("alpha"), run(), retrained]):
        save(at_commit(number, made), f"{number}.json")
    text = words(cli("history", *Path().glob("*.json")).stdout)
    assert "regressed" not in text and "broke at c01, and was mended" in text
    assert "changed at c03" in text and "with time +110.0%, which is not judged" in text
    assert "%" not in text.partition("Trends")[2].partition("At c03")[0]


def test_another_model_or_a_boards_noise_is_no_regression():
    retrained = changed(run(times=(20_000,)), "model", sha256="f" * 64)
    assert steps([result(run()), result(retrained)]) == [("result 2", "not_comparable", None)]
    noisy = [on_hardware("a", range(start, start + 100, 10)) for start in (1000, 1020)]
    assert steps(map(result, noisy)) == []


def test_small_steps_that_add_up_are_told_of(cli):
    for number in range(10):
        save(
            result(replace(run(times=(9000 + 50 * number,)), label=f"v{number}")), f"{number}.json"
        )
    text = words(cli("history", *sorted(Path().glob("*.json"))).stdout)
    assert "Nothing that can be compared is 1% worse" in text and "time drifted by +4.50%" in text
    assert steps(["0.json", "1.json"], threshold=0.1) == [("v1", "worse", "time")]


def test_releases_measured_side_by_side_are_one_history():
    found = microbench.history(ROOT / "results/releases.json", models="sine", runtimes="onert*")
    (series,) = found.series
    assert [point.name.split()[0] for point in series.points] == ["onert-micro-2.0", "onert-micro"]


def test_one_result_is_no_history(cli):
    save(result(run()), "one.json")
    done = cli("history", "one.json")
    assert (done.returncode, "more than once" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("new", "status"),
    [
        (run(flash=10_050), 0),
        (run(times=(20_000,)), 1),
        (broken("alpha", status="wrong_output"), 1),
        (broken("alpha", status="error"), 125),
        (changed(run(times=(20_000,)), "time", unit="cycles"), 125),
        (run("beta"), 125),
        (None, 125),
    ],
)
def test_the_exit_status_for_bisecting(cli, new, status):
    save(result(run()), "old.json")
    if new:
        save(result(new), "new.json")
    assert cli("diff", "old.json", "new.json", "--bisect").returncode == status


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """Eight commits of the example. The fourth does not compile, and the sixth is slower."""
    folder = Path(shutil.copytree(ROOT / "examples/dense", tmp_path / "runtime"))
    monkeypatch.chdir(folder)
    monkeypatch.setenv("MICROBENCH_CONFIG", str(folder / "microbench.toml"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    for role in ("AUTHOR", "COMMITTER"):
        for key, value in (("NAME", "test"), ("EMAIL", "test@example.com"), ("DATE", "@1e9")):
            monkeypatch.setenv(f"GIT_{role}_{key}", value.replace("1e9", "1000000000 +0200"))
    git("init", "--quiet")
    source, commits = (folder / "adapter.c").read_text(), []
    for number in range(8):
        text = source.replace("float sum", "volatile float sum") if number >= 5 else source
        (folder / "adapter.c").write_text(f"{text}/* {number} */{'oops' * (number == 3)}\n")
        git("add", ".")
        git("commit", "--quiet", "--message", f"Change {number}")
        commits.append(git("rev-parse", "HEAD"))
    return commits


def git(*arguments):
    return subprocess.check_output(["git", *arguments], text=True).strip()


def test_the_documented_bisection_finds_the_commit(repository, monkeypatch):
    (script,) = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/releases.md").read_text(), re.DOTALL)
    script = script.replace("your-build-command", "true").replace("BAD_COMMIT", repository[-1])
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    git("checkout", "--quiet", repository[0])
    done = subprocess.run(["sh", "-ec", script], capture_output=True, text=True)
    assert f"{repository[5]} is the first bad commit" in done.stdout, done.stderr
    assert f"git bisect skip {repository[3]}" in git("bisect", "log")


def test_a_result_knows_its_commit_and_still_repeats(cli, repository):
    def measure(commit, *options):
        git("checkout", "--quiet", repository[commit])
        return cli("compare", "sine", "--runtime", "dense", "--format", "json", *options).stdout

    Path("../late.json").write_text(measure(5, "--label", "v2"))
    Path("../early.json").write_text(measure(4))
    assert measure(4) == Path("../early.json").read_text()
    runtime = microbench.load("../early.json").runs[0].runtime
    assert (runtime.commit, runtime.date) == (repository[4][:9], "2001-09-09T01:46:40Z")
    text = words(cli("history", "../late.json", "../early.json").stdout)
    assert text.startswith(f"v2 ({repository[5][:9]}, 2001-09-09) regressed")

    Path("adapter.c").write_text(Path("adapter.c").read_text() + "\n")
    assert f'"{repository[4][:9]}-dirty"' in measure(4)
