"""Installed outside the checkout, the command still has its firmware and models."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_works(tmp_path, origin):
    copy = tmp_path / "source"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    if origin == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", copy], check=True)
        (source,) = tmp_path.glob("*.whl")
    else:
        git = ["git", "-C", copy, "-c", "user.name=t", "-c", "user.email=t@example.org"]
        for step in ("init -q", "add .", "commit -qm copy"):
            subprocess.run([*git, *step.split()], check=True)
        source = f"git+{copy.as_uri()}"
    site = tmp_path / "site"
    install = ["install", "--no-deps", "--no-build-isolation", "--target", site, source]
    subprocess.run([*pip, *install], check=True)
    shutil.rmtree(copy)

    def run(*command):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.check_output([sys.executable, *command], env=environment, text=True)

    assert str(site) in run("-c", "from microbench.support import files; print(files.FIRMWARE)")
    arguments = [site / "bin/microbench", "profile", "sine.tflite", "--runtime", "baseline"]
    assert json.loads(run(*arguments, "--format", "json"))["runs"][0]["status"] == "ok"
    assert "<html" in run(*arguments, "--format", "html")
