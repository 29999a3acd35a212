"""Suites: mistakes, expected failures, budgets, resuming, clusters and the regression gate."""

import json
import os
import resource
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import COMMAND
from model_builder import dense_chain
from toy import MODEL, register

import microbench


def write_suite(models, runtimes, more="", boards=("qemu-m3",)):
    lists = {"models": models, "runtimes": runtimes, "boards": boards}
    Path("suite.toml").write_text(
        "".join(f"{k} = {json.dumps(v)}\n" for k, v in lists.items()) + more
    )


def chains(count):
    Path("nets").mkdir()
    for number in range(count):
        Path(f"nets/{number}.tflite").write_bytes(dense_chain(number + 1))
    write_suite(["nets/*.tflite"], ["baseline"])


class Counting(ThreadPoolExecutor):
    submitted = 0

    def submit(self, *arguments):
        self.submitted += 1
        return super().submit(*arguments)


def resume(output="result.json"):
    """The result, and how many cases it had to measure."""
    with Counting() as executor:
        return microbench.run(
            "suite.toml", output, resume=True, executor=executor
        ), executor.submitted


def test_all_mistakes_are_reported_before_anything_runs(cli):
    more = """
        sed = 1
        runs = 0
        [[expect]]
        runtime = "tf*"
        status = "unsuported"
        [[budget]]
        max_ram = "lots"
    """
    write_suite(["sine", "gone.tflite", "none/*.tflite"], ["basline"], more, ["qemu-m3", "qemu_m4"])
    done = cli("run", "suite.toml", "--output", "result.json")
    assert done.returncode == 2
    for phrase in (
        "unknown key 'sed' (the nearest is 'seed')",
        "runs: It is 0; give a whole number from 1",
        "models: There is no model at gone.tflite",
        "'none/*.tflite' matches no file",
        "'baseline'",
        "'qemu-m4'",
        "expect[1].runtime",
        "'unsupported'",
        "budget[1].max_ram",
    ):
        assert phrase in done.stderr
    assert list(Path().glob("result*")) == []


def test_a_failing_case_is_a_row_and_can_be_expected(cli, config):
    register(config, good="", bad="WRONG=0")
    write_suite([MODEL], ["bad", "good"])
    done = cli("run", "suite.toml", "-o", "result.json")
    assert done.returncode == 1
    assert [run.status for run in microbench.load("result.json").runs] == ["wrong_output", "ok"]
    for status, code in (("fault", 1), ("wrong_output", 0)):
        write_suite([MODEL], ["bad", "good"], f'[[expect]]\nruntime = "b*"\nstatus = "{status}"\n')
        assert cli("run", "suite.toml", "-o", "result.json", "--resume").returncode == code


def test_a_file_from_windows_with_paths_relative_to_it(cli):
    Path("ci/nets").mkdir(parents=True)
    Path("ci/nets/a [1].tflite").write_bytes(dense_chain(1))
    text = "models = ['nets\\*.tflite']\r\nruntimes = ['baseline']\r\nboards = ['qemu-m3']\r\n"
    Path("ci/suite.toml").write_bytes(text.encode("utf-8-sig"))
    assert cli("run", "ci/suite.toml", "-o", "out/result.json").returncode == 0
    assert microbench.load("out/result.json").runs[0].model.name == "a [1].tflite"
    assert os.listdir("out") == ["result.json"]  # noqa: PTH208


def test_budgets_fail_the_run(cli):
    write_suite(
        ["sine", "sine_int8"], ["baseline"], '[[budget]]\nmax_time = 10_000\nmax_ram = "1K"\n'
    )
    done = cli("run", "suite.toml", "-o", "result.json")
    assert done.returncode == 1
    assert "instructions over the limit of 10,000" in " ".join(done.stdout.split())
    assert [run.failed for run in microbench.load("result.json").runs] == [True, False]


def saved_cases():
    journal = Path("result.json.partial")
    return journal.read_bytes().count(b"\n") if journal.exists() else 0


def test_a_killed_suite_resumes_to_the_same_numbers(cli):
    chains(8)
    with subprocess.Popen(
        [*COMMAND, "run", "suite.toml", "-o", "result.json", "--jobs", "1"]
    ) as process:
        while saved_cases() < 3:
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    saved = saved_cases()
    with Path("result.json.partial").open("ab") as journal:
        journal.write(b'\n{"schema": 1, "runs": [{"mod')
    _, measured = resume()
    assert measured == 8 - saved > 0
    assert cli("run", "suite.toml", "-o", "whole.json").returncode == 0
    assert Path("result.json").read_bytes() == Path("whole.json").read_bytes()


def test_a_result_may_go_to_a_pipe(cli):
    chains(1)
    done = cli("run", "suite.toml", "-o", "/dev/fd/1")
    assert (done.returncode, json.loads(done.stdout)["runs"][0]["status"]) == (0, "ok")


def test_a_full_disk_loses_nothing(cli):
    chains(5)
    assert cli("run", "suite.toml", "-o", "whole.json").returncode == 0
    # A limit on file size stands in for the disk. The journal starts close to it.
    limit = 1 << 20
    Path("result.json.partial").write_bytes(b" " * (limit - 6000))

    def limited():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    done = cli("run", "suite.toml", "-o", "result.json", "--jobs", 1, preexec_fn=limited)
    assert (done.returncode, "--resume" in done.stderr) == (2, True)
    _, measured = resume()
    assert 0 < measured < 5
    assert Path("result.json").read_bytes() == Path("whole.json").read_bytes()


def test_resume_reruns_only_what_changed(config, tmp_path, monkeypatch):
    register(config, first="SPIN=1", second="LEAK=8")
    write_suite([MODEL], ["first", "second"])
    result, measured = resume()
    assert measured == 2
    monkeypatch.setenv("MICROBENCH_CACHE", str(tmp_path / "another cache"))
    assert resume() == (result, 0)
    assert [warning.code for warning in result.warnings] == ["leak"]
    register(config, first="SPIN=2", second="LEAK=8")
    assert resume()[1] == 1
    write_suite([MODEL], ["first", "second"], "seed = 5\n")
    assert resume()[1] == 2


def test_a_kernel_made_two_percent_slower_fails_the_gate(cli, config):
    write_suite([MODEL], ["toy"])
    for name, rounds in (("old", 100_000), ("same", 100_000), ("slow", 102_000)):
        register(config, toy=f"SPIN={rounds}")
        assert cli("run", "suite.toml", "-o", f"{name}.json").returncode == 0
    assert cli("diff", "old.json", "same.json", "--fail-above", 0).returncode == 0
    done = cli("diff", "old.json", "slow.json", "--fail-above", 1)
    assert done.returncode == 1
    assert "ADD" in done.stdout
    assert cli("diff", "old.json", "slow.json", "--fail-above", 3).returncode == 0


def test_a_cluster_survives_the_loss_of_a_worker(cli):
    distributed = pytest.importorskip("distributed")
    chains(8)
    assert cli("run", "suite.toml", "-o", "local.json").returncode == 0
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_port=0,
    )
    with cluster, distributed.Client(cluster) as client:
        pids = client.run(os.getpid)
        command = [*COMMAND, "run", "suite.toml", "-o", "result.json", "--scheduler"]
        with subprocess.Popen([*command, cluster.scheduler_address]) as process:
            while not (busy := [worker for worker, tasks in client.processing().items() if tasks]):
                assert process.poll() is None
            os.kill(pids[busy[0]], signal.SIGKILL)
    assert process.returncode == 0
    assert Path("result.json").read_bytes() == Path("local.json").read_bytes()
