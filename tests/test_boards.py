"""The catalogue, a user's boards and benches, and finding probes."""

import pickle
from types import SimpleNamespace

import pytest
import renode
from click.testing import CliRunner
from rehearsal import manual_examples

import microbench
from microbench import MicrobenchError
from microbench.board.catalogue import find_board
from microbench.board.connection import device_for
from microbench.board.debug_probes import DebugProbe, choose_probe
from microbench.cli.commands import group

ST_LINK = (0x0483, 0x374B, "066EFF55", "/dev/ttyACM0", "1-1:1.2")
J_LINK_SECOND = (0x1366, 0x1051, "001050212345", "/dev/ttyACM1", "1-2:1.2")
J_LINK_CONSOLE = (0x1366, 0x1051, "001050212345", "/dev/ttyACM2", "1-2:1.0")
USB_UART = (0x0403, 0x6001, "A50285BI", "/dev/ttyUSB0", "1-3")
EVERYTHING = (ST_LINK, J_LINK_SECOND, J_LINK_CONSOLE, USB_UART)
LIKE_F4, LIKE_H7, LIKE_L4 = (
    f'[boards.x]\nlike = "nucleo-{name}"\n' for name in ("f446re", "h743zi", "l4r5zi")
)


@pytest.fixture(autouse=True)
def plug_in(monkeypatch):
    def plug(*ports):
        keys = ("vid", "pid", "serial_number", "device", "location")
        found = [SimpleNamespace(**dict(zip(keys, port, strict=True))) for port in ports]
        monkeypatch.setattr("serial.tools.list_ports.comports", lambda: found)

    plug()
    return plug


def test_boards_says_how_far_each_was_tested_in_80_columns(config, cli):
    config.write_text('[boards.mine]\nlike = "nucleo-f446re"\n[benches.left]\nboard = "mine"\n')
    lines = cli("boards").stdout.splitlines()
    standing = {line.split()[0]: line.split()[-1] for line in lines if line}
    assert max(map(len, lines)) <= 80
    assert [standing[name] for name in ("qemu-m3", "nucleo-h743zi", "nucleo-l4r5zi")] == [
        *("emulated", "rehearsed", "compiled")
    ]
    assert (standing["mine"], standing["left"]) == ("yours", "bench")


def test_a_board_is_called_rehearsed_only_if_the_tests_run_it_in_renode():
    assert [b.name for b in microbench.boards() if b.standing == "rehearsed"] == renode.BOARDS


def test_attached_lists_each_probe_once_with_its_console_and_bench(config, plug_in):
    config.write_text('[benches.left]\nboard = "nrf52840-dk"\nprobe = "001050212345"\n')
    assert "No debug probe" in CliRunner().invoke(group, ["boards", "--attached"]).output
    plug_in(*EVERYTHING)
    rows = CliRunner().invoke(group, ["boards", "--attached"]).output.splitlines()[2:]
    assert [row.split() for row in rows] == [
        ["066EFF55", "ST-Link", "/dev/ttyACM0", "-"],
        ["1050212345", "J-Link", "/dev/ttyACM2", "left"],
    ]


def test_one_probe_needs_no_flags_and_several_are_listed(plug_in):
    st_link = DebugProbe("066EFF55", "ST-Link", "/dev/ttyACM0")
    plug_in(ST_LINK, USB_UART)
    assert choose_probe(None, None, True) == choose_probe(None, "/dev/ttyUSB0", True) == st_link
    plug_in(*EVERYTHING)
    assert choose_probe("066eff55", None, True) == st_link
    assert choose_probe(None, "/dev/ttyACM0", True) == st_link
    assert choose_probe(None, "/dev/ttyUSB0", False) is None
    for serial, port in ((None, None), (None, "/dev/ttyUSB0"), ("99", None)):
        with pytest.raises(MicrobenchError, match=r"066EFF55 \(ST-Link on .*, 1050212345"):
            choose_probe(serial, port, True)


def test_a_bench_keeps_its_name_and_runs_commands_beside_its_file(config, tmp_path, monkeypatch):
    (tmp_path / "flash").touch(0o755)
    config.write_text(
        '[benches.left]\nboard = "nucleo-f446re"\nprobe = "AB12"\nport = "loop://"\nbaud = 921600\n'
        'flash_command = ["./flash", "a b", "--id={probe}"]\n'
    )
    monkeypatch.chdir("/")
    board = find_board("left")
    device = pickle.loads(pickle.dumps(device_for(board)))
    assert (board.name, board.entry.defines["baud"], device.baud) == ("left", 921600, 921600)
    assert device.flash.arguments == (str(tmp_path / "flash"), "a b", "--id=AB12")
    assert device.flash.folder == tmp_path


def test_the_manuals_examples_are_valid_settings(config):
    config.write_text(manual_examples("toml"))
    own = [board.name for board in microbench.boards() if board.standing in ("yours", "bench")]
    assert own == ["blackpill", "h743-dtcm", "left", "rack3"]


@pytest.mark.parametrize(
    ("keys", "is_unknown"),
    [
        ('tx = "PD5"', False),
        ("flash = 0x40000", True),
        ('chip = "stm32f429"', False),
        ('chip = "stm32f499"', True),
        ('pyocd = "stm32f429xi"', False),
        ('pyocd = "gd32f450"', True),
    ],
)
def test_a_result_says_when_a_chips_limits_are_unknown(config, keys, is_unknown):
    config.write_text(LIKE_F4 + keys)
    result = microbench.compare(
        "sine.tflite", "x", "baseline", port="loop://", flash_command="false"
    )
    assert ("unknown_limits" in [warning.code for warning in result.warnings]) == is_unknown


def test_an_emulated_board_can_be_given_less_ram(config, compare):
    config.write_text('[boards.tiny]\nlike = "qemu-m3"\nram = 1024\nstack = 512\n')
    result = compare("sine.tflite", "--board", "tiny", "--runtime", "baseline", status=1)
    assert result["runs"][0]["status"] == "does_not_fit"


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ('[boards.x]\nlike = "nucleo"', "`like` is 'nucleo', and must be one of"),
        ('[boards.x]\nlike = "nucleo-f446re"\ntx = "PA16"', "`tx` must name a pin, such as PA9"),
        ('[boards.x]\nlike = "nrf52840-dk"\nrx = "PA3"', "such as P0.06"),
        ('[boards.x]\nlike = "nucleo-f446re"\nuart = "LPUART1"', "one of USART1"),
        ('[boards.x]\nlike = "nucleo-f446re"\nclock_mhz = 216', "from 50 to 180"),
        ('[boards.x]\nlike = "nucleo-f413zh"\nclock_mhz = 168', "`wait_states` must be from 5"),
        (f'{LIKE_L4}chip = "STM32L476RG"\nclock_mhz = 80\nwait_states = 3', "from 4 to 15"),
        (f'{LIKE_L4}pyocd = "stm32l476rgtx"', "from 32 to 80 and even on the stm32l476rgtx"),
        (f'{LIKE_F4}chip = "stm32f401"', "from 50 to 84 on the stm32f401"),
        (f'{LIKE_F4}chip = "stm32f411"\nclock_mhz = 96\nuart = "USART3"', "USART2, USART6"),
        (f'{LIKE_F4}chip = "stm32g474"', "not of the family stm32f4"),
        (f'{LIKE_H7}chip = "stm32h755"', "`chip` must be an stm32h742"),
        (f"{LIKE_H7}stack = 0x20000", "does not fit `stack_memory`"),
        (f"{LIKE_H7}ram_origin = 0x20001000", "overlaps `ram`"),
        ('[boards.x]\nlike = "nucleo-f446re"\nram = 8192', "leaves nothing of `ram`"),
        ('[boards.x]\nlike = "nucleo-f446re"\nflsh = 1', "the nearest is 'flash'"),
        ('[boards.x]\nlike = "nucleo-f446re"\nfamily = "avr"', "one of stm32f4"),
        ('[boards.x]\nlike = "nucleo-f446re"\ncore = "m9"', "one of m0"),
        ('[boards.x]\nlike = "nucleo-f446re"\nsource = "no.c"', "there is no file"),
        ('[boards.x]\ncore = "m3"\nflash = 65536\nram = 65536', "`like`, `family` or `source`"),
        ('[benches.x]\nboard = "nucleo-f446"', "the nearest, 'nucleo-f446re'"),
        ('[benches.x]\nboard = "qemu-m3"', "is emulated"),
        ('[benches.x]\nport = "loop://"', "missing required field `board`"),
        ('[benches.x]\nboard = "nrf52840-dk"\nbaud = 1234', "must be one of 57600"),
    ],
)
def test_a_bad_entry_says_what_is_wrong_and_spares_other_boards(config, table, words):
    config.write_text(table)
    with pytest.raises(MicrobenchError) as caught:
        find_board("x")
    assert words in str(caught.value)
    assert find_board("qemu-m3").is_emulated


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"port": "loop://"}, "one physical board"),
        ({"boards": ["nucleo-f446re", "nrf52840-dk"], "probe": "1"}, "one physical board"),
        ({"boards": ["nucleo-f446re", "nrf52840-dk"]}, "Nothing says which probe"),
        ({"boards": "nucleo-f446re"}, "No debug probe is attached"),
        ({"boards": "nucleo-f446re", "probe": "1; exit"}, "not a probe's serial number"),
        ({"boards": "qemu-m3", "no_flash": True}, "one physical board"),
        ({"no_flash": True, "flash_command": "true"}, "rules out a flasher"),
        ({"no_flash": True, "runtimes": ["baseline", "tf-micro"]}, "one model and one runtime"),
        ({"no_flash": True, "max_ram": 1000}, "leave out --max-ram"),
    ],
)
def test_options_that_reach_no_board_are_refused(options, words):
    with pytest.raises(MicrobenchError, match=words):
        microbench.compare("sine.tflite", **options)
