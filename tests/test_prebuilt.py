"""Downloading a maker's library. The maker here is a small repository of our own few lines."""

import logging
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from test_registry import M3, M4F, archive, checkout

import microbench
from microbench.runtimes.libraries import download
from microbench.runtimes.libraries.prebuilt import downloads_folder
from microbench.runtimes.tf_micro.prebuilt import PREBUILT
from microbench.runtimes.tf_micro.runtime import TfMicro

NXP = PREBUILT[0]


def git(folder, *arguments):
    identity = ("-c", "user.name=t", "-c", "user.email=t@example.org")
    return subprocess.check_output(["git", "-C", folder, *identity, *arguments], text=True).strip()


@pytest.fixture(autouse=True)
def no_network(tmp_path, monkeypatch):
    """The real makers' addresses lead to a folder that does not exist."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", f"url.file://{tmp_path}/hub/.insteadOf")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", "https://github.com/")


@pytest.fixture
def maker(tmp_path, monkeypatch):
    """A repository at NXP's address, whose first commit of two is the pinned one."""
    root = checkout(tmp_path / NXP.address.replace("https://github.com", "hub"))
    code = 'void f(void) asm("_ZN6tflite16MicroInterpreter15AllocateTensorsEv"); void f(void) {}'
    archive(root / "lib/cm4/armgcc/libtflm.a", M4F, code)
    (root / "lib/cm4/iar").mkdir()
    (root / "lib/cm4/iar/tflm.a").write_text("for another compiler")
    (root / "LICENSE").write_text("terms")
    git(root, "init", "-q")
    git(root, "config", "uploadpack.allowFilter", "true")
    git(root, "add", ".")
    git(root, "commit", "-qm", "pinned")
    pinned = replace(NXP, revision=git(root, "rev-parse", "HEAD"))
    (root / "LICENSE").write_text("later terms")
    git(root, "commit", "-qam", "later")
    monkeypatch.setattr(TfMicro, "prebuilt", (pinned, PREBUILT[1]))
    return pinned


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_it_takes_only_the_needed_files_of_the_pinned_revision(maker, caplog):
    with caplog.at_level(logging.INFO, "microbench"):
        (build,) = microbench.add_runtime("tf-micro", prebuilt="nxp").builds
    assert all(fact in caplog.text for fact in ("NXP", maker.address, "Apache-2.0", "MB"))
    assert (build.revision, build.properties.core) == ("nxp-2025-07", "Cortex-M4 with FPU")
    assert files_in(maker.folder) == [
        ".microbench.json",
        "LICENSE",
        "lib/cm4/armgcc/libtflm.a",
        "tensorflow/lite/micro/micro_mutable_op_resolver.h",
    ]
    assert (maker.folder / "LICENSE").read_text() == "terms"


def test_results_name_the_maker_and_another_core_gets_its_command(maker):
    microbench.add_runtime("tf-micro", prebuilt="nxp")
    result = microbench.compare("sine", ["qemu-m4", "qemu-m3"], "tf-micro")
    (footnote,) = result.warnings
    assert "NXP's ready-built library, from sources of July 2025" in footnote.message
    assert result.runs[0].runtime.version == "nxp-2025-07"
    assert (
        "`microbench runtime add tf-micro --prebuilt openmv` to get tf-micro-openmv"
        in result.runs[1].reason
    )


def test_the_download_for_another_core_is_offered_once(maker):
    microbench.add_runtime("tf-micro", prebuilt="nxp")
    said = [each.message for each in microbench.compare("sine", "qemu-m3").warnings]
    assert " ".join(said).count("--prebuilt openmv") == 1


def test_removing_the_last_name_frees_the_space(maker):
    for name in ("tf-micro", "tf-micro", "again"):
        microbench.add_runtime("tf-micro", prebuilt="nxp", name=name)
    microbench.remove_runtime("tf-micro")
    assert maker.folder.is_dir()
    microbench.remove_runtime("again")
    assert list(downloads_folder().iterdir()) == []


def test_your_own_build_is_neither_displaced_nor_deleted(maker, tmp_path):
    own = checkout(tmp_path / "own", m3=M3)
    microbench.add_runtime("tf-micro", own)
    assert microbench.add_runtime("tf-micro", prebuilt="nxp").name == "tf-micro-nxp"
    with pytest.raises(microbench.MicrobenchError, match="holds your own build"):
        microbench.add_runtime("tf-micro", prebuilt="nxp", name="tf-micro")
    with pytest.raises(microbench.MicrobenchError, match="holds the ready-built library"):
        microbench.add_runtime("tf-micro", own, "tf-micro-nxp")
    before = files_in(own)
    microbench.remove_runtime("tf-micro")
    assert files_in(own) == before


def test_a_copy_beside_the_download_is_the_users_own(maker):
    microbench.add_runtime("tf-micro", prebuilt="nxp")
    copy = checkout(maker.folder.with_name("patched"), m3=M3)
    shutil.copy(maker.folder / ".microbench.json", copy)
    microbench.add_runtime("tf-micro", copy, "mine")
    for name in ("mine", "tf-micro"):
        microbench.remove_runtime(name)
    assert list(downloads_folder().iterdir()) == [copy]


def test_a_download_stays_while_another_settings_file_uses_it(maker, config, monkeypatch):
    microbench.add_runtime("tf-micro", prebuilt="nxp")
    monkeypatch.setenv("MICROBENCH_CONFIG", "other.toml")
    microbench.add_runtime("tf-micro", prebuilt="nxp")
    microbench.remove_runtime("tf-micro")
    assert maker.folder.is_dir()
    monkeypatch.setenv("MICROBENCH_CONFIG", str(config))
    microbench.remove_runtime("tf-micro")
    assert not maker.folder.exists()


def test_a_damaged_download_is_named_and_adding_it_again_mends_it(maker):
    microbench.add_runtime("tf-micro", prebuilt="nxp")
    (maker.folder / "lib/cm4/armgcc/libtflm.a").write_text("cut")
    assert (
        "--prebuilt nxp --name tf-micro` to get it again" in microbench.list_runtimes()[0].problem
    )
    assert microbench.add_runtime("tf-micro", prebuilt="nxp").problem is None


def test_two_commands_at_once_cannot_mix_builds_under_one_name(maker, tmp_path):
    own = checkout(tmp_path / "own", m3=M3)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(microbench.add_runtime, "tf-micro", prebuilt="nxp", name="one")
        second = pool.submit(microbench.add_runtime, "tf-micro", own, "one")
    assert sorted(each.exception() is None for each in (first, second)) == [False, True]


def test_a_users_git_settings_do_not_change_the_files(maker, monkeypatch, tmp_path):
    Path("attributes").write_text("* text eol=crlf")
    Path("gitconfig").write_text(f"[core]\nattributesFile = {tmp_path}/attributes")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    assert microbench.add_runtime("tf-micro", prebuilt="nxp").builds


def test_git_that_a_hook_has_aimed_elsewhere_leaves_that_repository_alone(maker, monkeypatch):
    git(".", "init", "-q", "project")
    monkeypatch.setenv("GIT_DIR", str(Path("project/.git").absolute()))
    microbench.add_runtime("tf-micro", prebuilt="nxp")
    assert git("project", "remote") == ""


@pytest.mark.parametrize("lacks", ["network", "git"])
def test_a_failure_says_how_to_do_it_by_hand_and_leaves_nothing(cli, config, monkeypatch, lacks):
    if lacks == "git":
        Path("bin").mkdir()
        Path("bin/arm-none-eabi-gcc").symlink_to(subprocess.getoutput("which arm-none-eabi-gcc"))
        monkeypatch.setenv("PATH", str(Path("bin").absolute()))
    done = cli("runtime", "add", "tf-micro", "--prebuilt", "nxp")
    assert done.returncode == 2
    assert f"unpack {NXP.address}/archive/{NXP.revision}.zip and run" in done.stderr
    assert not config.exists() and not list(downloads_folder().glob("*"))


def test_a_server_that_never_answers_is_given_up(maker, monkeypatch):
    monkeypatch.setattr(download, "_SECONDS_TO_ANSWER", 1)
    monkeypatch.setenv("GIT_CONFIG_COUNT", "2")
    monkeypatch.setenv("GIT_CONFIG_KEY_1", "remote.origin.uploadpack")
    monkeypatch.setenv("GIT_CONFIG_VALUE_1", "sleep 600 #")
    shown = []
    with pytest.raises(microbench.MicrobenchError, match="no answer in 1 s"):
        microbench.add_runtime("tf-micro", prebuilt="nxp", progress=lambda *n: shown.append(n))
    assert shown[0] == (0, maker.megabytes, "MB from NXP")
    assert list(downloads_folder().iterdir()) == []


def test_a_download_that_does_not_register_is_removed(maker, monkeypatch, config):
    monkeypatch.setattr(TfMicro, "prebuilt", (replace(maker, files=("/LICENSE",)),))
    with pytest.raises(microbench.MicrobenchError, match="There is no libtensorflow"):
        microbench.add_runtime("tf-micro", prebuilt="nxp")
    assert not config.exists() and list(downloads_folder().iterdir()) == []


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("compare sine --board qemu-m3", "openmv"),
        ("compare sine --chip nrf52840", "nxp"),
        ("compare sine --chip pico --runtime tf-micro", "openmv"),
    ],
)
def test_with_no_real_runtime_the_next_step_is_the_command_for_that_core(cli, command, name):
    done = cli(*command.split())
    said = " ".join((done.stdout + done.stderr).split())
    assert f"`microbench runtime add tf-micro --prebuilt {name}`" in said
    assert not downloads_folder().exists()


def test_doctor_says_which_download_is_for_which_core(cli):
    said = " ".join(cli("doctor").stdout.split())
    assert "--prebuilt nxp` for Cortex-M4F, M7, M33 and M55, or `" in said
    assert "--prebuilt openmv` for Cortex-M0, M0+" in said


def test_mistakes_download_nothing(cli):
    for arguments, hint in (
        ("tf-micro --prebuilt npx", "the nearest, 'nxp'"),
        ("onert-micro --prebuilt nxp", "No maker is known"),
        ("tf-micro . --prebuilt nxp", "leave out the paths"),
        ("tf-micro", "or give --prebuilt nxp"),
    ):
        assert hint in cli("runtime", "add", *arguments.split()).stderr
    assert not downloads_folder().exists()
