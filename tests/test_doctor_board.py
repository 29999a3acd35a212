"""`doctor --board` on QEMU's STM32F405, behind a line that suffers one mishap after another."""

import contextlib
import os
import random
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from conftest import COMMAND
from noisy_line import DAMAGE, NoisyLine, if_long
from rehearsal import BOARD, OWN_BOARD, blank_board

import microbench
from microbench.board.catalogue import find_board
from microbench.diagnostics import firmware, loops
from microbench.wire import link
from microbench.wire.protocol import Command, Counter, Hello, Kind

FROM_BOARD, TO_BOARD = "Line from the board", "Line to the board"
STEPS = ["Probe", "Flash", "Boot", FROM_BOARD, TO_BOARD, "Reset", "Clock", "Counter", "Loops"]
WORDS = {
    "chatter": "amid text",
    "noise": "with extra bytes",
    "drop": "with bytes missing",
    "flip": "with changed bits",
    "half": "cut short",
    "lose": "never arrived",
    "reset": "The board reset by itself",
    "hang": "The board hung, and a reset brought it back",
    "unplug": "The serial line went dead",
}
LONG_FRAMES = {FROM_BOARD: Kind.REPLY, TO_BOARD: Command.WRITE}


@pytest.fixture
def line(config, monkeypatch):
    """A line with `check()`, which returns the diagnoses that are not well, by step."""
    config.write_text(OWN_BOARD)
    with blank_board() as board, contextlib.closing(NoisyLine(board, random.Random(1))) as line:
        Path("doctor.elf").write_bytes(firmware.build(find_board("own")).elf)
        board.flash("doctor.elf")
        monkeypatch.setattr("microbench.diagnostics.steps.connect", lambda *_, **__: line.device)
        monkeypatch.setattr(link, "time", line)
        monkeypatch.setattr(link, "_POLL", 0.01)
        monkeypatch.setattr(link, "_FIRST_RESEND", 0.05)
        # The emulator's time is not the host's.
        monkeypatch.setattr("microbench.measure.clock._SECONDS", 0.001)
        monkeypatch.setattr("microbench.measure.clock.AGREEMENT", float("inf"))

        def check():
            found = microbench.doctor("own")
            assert [each.subject for each in found] == ["Tools", "Board", *STEPS]
            return {each.subject: each for each in found if not each.is_well}

        line.check = check
        yield line


def once(mishap):
    befallen = []

    def at_most_once(frame):
        how = None if befallen else mishap(frame)
        befallen.extend([how] if how else [])
        return how

    return at_most_once


def on(kind, how):
    return lambda frame: how if frame[0] == kind else None


def assert_named(ill, step, words, stops):
    assert words in ill[step].detail
    later = STEPS[STEPS.index(step) + 1 :] if stops else []
    assert list(ill) == [step, *later]
    assert all(ill[each].is_skipped for each in later)


def test_a_sound_bench_passes_every_step(line):
    assert line.check() == {}


@pytest.mark.parametrize("how", WORDS)
@pytest.mark.parametrize("step", LONG_FRAMES)
def test_one_mishap_to_a_full_frame_is_named_with_its_direction(line, step, how):
    line.mishap = once(if_long(how, [LONG_FRAMES[step]], longest=128))
    ill = line.check()
    assert_named(ill, step, WORDS[how], stops=how not in DAMAGE)
    assert ill[step].is_required
    assert "Short frames pass" not in ill[step].detail


def test_a_bridge_that_spoils_only_long_writes_is_recognised(line):
    line.mishap = if_long("drop", [Command.WRITE])
    assert_named(line.check(), TO_BOARD, "8 arrived with bytes missing. Short frames pass", False)


@pytest.mark.parametrize("how", ["noise", "drop", "flip", "half"])
@pytest.mark.parametrize("which", ["replies", "all frames"])
def test_lasting_damage_is_named_at_the_boot(line, which, how, monkeypatch):
    monkeypatch.setattr(firmware, "REPLY_SECONDS", 1)
    line.mishap = on(Kind.REPLY, how) if which == "replies" else lambda frame: how
    assert_named(line.check(), "Boot", WORDS[how], stops=True)


@pytest.mark.parametrize(("how", "words"), [("reset", WORDS["reset"]), ("hang", "was silent")])
def test_a_board_that_fails_at_every_greeting_is_named_at_the_boot(line, how, words, monkeypatch):
    monkeypatch.setattr(firmware, "REPLY_SECONDS", 1)
    line.mishap = on(Command.HELLO, how) if how == "reset" else lambda frame: how
    assert_named(line.check(), "Boot", words, stops=True)


def test_a_board_that_hears_nothing_passes_its_boot(line, monkeypatch):
    monkeypatch.setattr(firmware, "REPLY_SECONDS", 1)
    line.mishap = on(Command.HELLO, "lose")
    ill = line.check()
    assert ill.pop(FROM_BOARD).is_skipped
    assert_named(ill, TO_BOARD, "check its RX pin", stops=True)


@pytest.mark.parametrize(
    ("kind", "how", "step", "words"),
    [
        (Command.HELLO, "hang", "Boot", "answered only after another reset"),
        (Kind.REPLY, "flip", "Boot", "But a frame from the board arrived with changed bits"),
        (Kind.REPLY, "chatter", "Boot", "But a frame from the board arrived amid text"),
    ],
)
def test_a_mishap_that_retries_get_past_is_a_warning(line, kind, how, step, words):
    line.mishap = once(on(kind, how))
    ill = line.check()
    assert_named(ill, step, words, stops=False)
    assert not ill[step].is_required


@pytest.mark.parametrize(
    ("kind", "how", "step"),
    [
        (Command.RESET, "hang", "Reset"),
        (Command.WAIT, "reset", "Clock"),
        (Command.INVOKE, "unplug", "Counter"),
    ],
)
def test_a_mishap_in_a_later_step_is_put_down_to_that_step(line, kind, how, step):
    line.mishap = once(on(kind, how))
    assert_named(line.check(), step, WORDS[how], stops=True)


def test_a_command_that_is_always_lost_is_told_from_a_hang(line, monkeypatch):
    monkeypatch.setattr(firmware, "REPLY_SECONDS", 2)
    line.mishap = on(Command.RESET, "lose")
    assert_named(line.check(), "Reset", "lost on every try", stops=True)


def test_a_reset_that_does_not_reach_the_chip_is_named(line, monkeypatch):
    monkeypatch.setattr(firmware, "REPLY_SECONDS", 2)
    line.reset_board = lambda: None
    assert_named(line.check(), "Reset", "but the flasher did not", stops=False)


def test_the_command_warns_first_and_names_a_clock_that_did_not_start(config, cli):
    config.write_text(f'[boards.mine]\nlike = "{BOARD}"\nchip = "STM32F446RET6"\n')
    with blank_board() as board:
        done = cli("doctor", "--board", "mine", *board.options)
    lines = done.stdout.splitlines()
    assert lines[0] == "This overwrites the firmware on mine."
    marks = [line.split()[0] for line in lines[1:] if not line.startswith(" ")]
    assert (done.returncode, marks) == (2, [*["ok"] * 8, "PROBLEM", "ok", "ok"])
    assert "PROBLEM  Clock: The 168 MHz clock did not start" in done.stdout
    assert "SysTick counted" in done.stdout
    assert "`compare --chip stm32f446`" in done.stdout
    *_, cycles, estimate, error = lines[-1].replace(",", "").split()
    assert error == f"{int(estimate) / int(cycles) - 1:+.0%}"
    assert max(map(len, lines)) <= 80


def test_a_board_with_no_counter_gets_as_far_as_that_step(line, monkeypatch):
    parse = Hello.parse
    monkeypatch.setattr(Hello, "parse", lambda reply: replace(parse(reply), counter=Counter.NONE))
    ill = line.check()
    assert ill.pop("Clock").is_skipped
    assert_named(ill, "Counter", "No cycle counter on the board advances", stops=True)


def test_a_counter_that_cannot_be_right_is_named(line, monkeypatch):
    monkeypatch.setattr(firmware, "cycles_of", lambda session, loop, rounds=1: 65_535)
    assert_named(line.check(), "Counter", "which cannot be right", stops=True)


@pytest.mark.parametrize(
    ("options", "step", "words"),
    [
        ({"port": "/dev/none", "flash_command": "true"}, "Probe", "There is no port"),
        ({"port": "loop://", "probe": "999999999"}, "Probe", "OpenOCD found no debug probe"),
        ({"port": "loop://", "flash_command": "false"}, "Flash", "failed with status 1"),
    ],
)
def test_a_bench_that_cannot_be_flashed_stops_there(options, step, words):
    found = microbench.doctor("nucleo-f446re", **options)
    assert_named({each.subject: each for each in found if not each.is_well}, step, words, True)


def test_the_report_names_no_host_or_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for port, shown in (("socket://127.0.0.1", "socket://HOST"), (f"{tmp_path}/tty", "~/tty")):
        probe = microbench.doctor("nucleo-f446re", port=port, flash_command="true")[2]
        assert shown in probe.detail
        assert port not in probe.detail


def test_on_a_terminal_nothing_is_flashed_without_a_yes(tmp_path):
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"\n")
    given = ("--board", BOARD, "--port", "loop://", "--flash-command", "touch flashed")
    done = subprocess.run([*COMMAND, "doctor", *given], stdin=terminal, capture_output=True)
    os.close(keyboard)
    os.close(terminal)
    assert (done.returncode, done.stderr.strip()) == (2, b"Go on? [y/N]:")
    assert not (tmp_path / "flashed").exists()


@pytest.mark.parametrize("given", [{"board": "qemu-m3"}, {"port": "loop://"}])
def test_only_a_physical_board_has_a_bench(given):
    with pytest.raises(microbench.MicrobenchError, match="physical board"):
        microbench.doctor(**given)


@pytest.mark.parametrize("chip", ["stm32f446", "rp2040"])
def test_each_loop_has_the_cost_that_is_stated_for_it(chip):
    board = find_board("nucleo-f446re" if chip == "stm32f446" else "qemu-m0plus")
    for loop in firmware.loops(board):
        run = loops.emulated(board, chip, loop, None)
        assert 1 < run.time.inference / (loop.turns * loop.instructions) < 1.005, loop.name
        assert run.estimate.cycles > run.time.inference
