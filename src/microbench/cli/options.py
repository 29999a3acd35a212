"""The options that several commands share."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click

from microbench import reports
from microbench.support.log import logger
from microbench.support.quantities import parse_frequency, parse_size

Command = TypeVar("Command", bound=Callable[..., Any])

PATH = click.Path(path_type=Path, readable=False)


class Quantity(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    def __init__(self, name: str, parse: Callable[[str], int | None], example: str) -> None:
        self.name, self._parse, self._example = name, parse, example

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        quantity = self._parse(str(value))
        if quantity is None:
            self.fail(f"'{value}' is not a {self.name}; write it like {self._example}", param, ctx)
        return quantity


SIZE = Quantity("size", parse_size, "65536, 64K or 1M")
FREQUENCY = Quantity("frequency", parse_frequency, "120MHz")


def format_options(formats: Sequence[str]) -> Callable[[Command], Command]:
    options = (
        click.option("--format", "output_format", type=click.Choice(formats, case_sensitive=False),
                     help="Default: what the extension of --output implies, or else table."),
        click.option("--output", "-o", type=PATH, help="Write to this file, not to stdout."),
    )  # fmt: skip
    return partial(_with_options, options=options)


def output_options(command: Command) -> Command:
    return format_options(reports.FORMATS)(command)


def view_options(command: Command) -> Command:
    """How a result is shown. `take_view` collects them."""
    options = (
        click.option("--details", is_flag=True, help="Show every figure, not just the answer."),
        click.option("--against", metavar="RUNTIME",
                     help="Give ratios to this runtime. Default: the best that could be shipped."),
    )  # fmt: skip
    return _with_options(command, options)


def take_view(arguments: dict[str, Any]) -> reports.View:
    return reports.View(details=arguments.pop("details"), against=arguments.pop("against"))


def selectors(command: Command) -> Command:
    """Which of a stored result's runs to show."""
    help_text = "Only those with this name or pattern; may be repeated."
    options = [
        click.option(f"--{name}", f"{name}s", multiple=True, metavar="NAME", help=help_text)
        for name in ("model", "board", "runtime")
    ]
    return _with_options(command, options)


def board_option(command: Command) -> Command:
    help_text = "A board or a bench; may be repeated. Default: qemu-m3."
    return click.option("--board", "boards", multiple=True, metavar="NAME", help=help_text)(command)


def timeout_option(command: Command) -> Command:
    help_text = "For one inference. Default: scaled to the model."
    return click.option("--timeout", type=float, metavar="SECONDS", help=help_text)(command)


def label_option(command: Command) -> Command:
    help_text = "A name for this result in `history` and in merged tables, such as a release's."
    return click.option("--label", metavar="TEXT", help=help_text)(command)


def shape_option(command: Command) -> Command:
    help_text = "An input's shape where the model leaves it open, as 1x96x96x1; may be repeated."
    return click.option("--shape", multiple=True, metavar="[NAME=]SHAPE", help=help_text)(command)


def reading_options(command: Command) -> Command:
    """What a file of samples may not say about itself."""
    options = (
        click.option("--input-type", metavar="TYPE",
                     help="What the numbers are, such as float32 or int8. Raw bytes have the "
                     "model's type by default."),
        click.option("--input-range", metavar="LOW,HIGH",
                     help="What pixels of 0 to 255, or a sound's full scale, become. Default: as "
                     "the model's quantization shows, or else 0,1 for pixels and -1,1 for sound."),
        click.option("--resize", type=click.Choice(["stretch", "crop"]),
                     help="Fit images to the input; crop also cuts or pads a sound. Default: no."),
        click.option("--expected-type", metavar="TYPE", help="As --input-type, for --expected."),
    )  # fmt: skip
    return _with_options(command, options)


def case_options(command: Command) -> Command:
    """What to run a model on, and with."""
    options = (
        board_option,
        click.option("--chip", "chips", multiple=True, metavar="NAME",
                     help="Estimate milliseconds on this chip, and if it fits; may be repeated."),
        click.option("--runtime", "runtimes", multiple=True, metavar="NAME",
                     help="Run only these; may be repeated. Default: baseline and all that fit."),
        shape_option,
        click.option("--input", type=PATH,
                     help="Samples as CSV, .npy, .npz, WAV, images, C or raw bytes, or a folder."),
        reading_options,
        click.option("--labels", type=PATH,
                     help="Each sample's class or right value, to measure accuracy."),
        click.option("--label-column", metavar="NAME|N",
                     help="The column or array with the labels, in --labels or else --input."),
        click.option("--label-output", type=click.IntRange(0), metavar="N",
                     help="The output that the labels are for, if the model has several."),
        click.option("--classes", metavar="A,B,C|FILE",
                     help="Their names in the model's order. Default: sorted."),
        click.option("--seed", type=click.IntRange(0, 2**63 - 1), default=0, metavar="N",
                     help="For the random inputs used without --input."),
        click.option("--expected", type=PATH, help="The right outputs, in place of LiteRT's."),
        click.option("--atol", type=float, help="Absolute tolerance, in steps if quantized."),
        click.option("--rtol", type=float, help="Relative tolerance."),
        timeout_option,
        click.option("--runs", type=click.IntRange(1, 10_000), metavar="N",
                     help="Timed inferences. Default: 10 on hardware, 1 on QEMU."),
        click.option("--max-ram", type=SIZE, help="Does it fit in this much RAM? Such as 64K."),
        click.option("--max-flash", type=SIZE, help="Does it fit in this much flash?"),
        click.option("--max-time", metavar="50ms|N",
                     help="A deadline for the slowest input; N is instructions or cycles."),
        click.option("--min-accuracy", metavar="95%",
                     help="Does it get at least this share of the labels right?"),
        click.option("--clock", type=FREQUENCY,
                     help="Estimate at this clock, such as 120MHz. Default: the chip's."),
    )  # fmt: skip
    return _with_options(execution_options(command), options)


def execution_options(command: Command) -> Command:
    """How cases are carried out, and what is shown of that."""
    options = (
        click.option("--jobs", type=click.IntRange(1), metavar="N",
                     help="Default: one for each core."),
        click.option("--scheduler", metavar="ADDRESS",
                     help="Measure emulated cases on a Dask cluster."),
        click.option("--keep", type=PATH, metavar="FOLDER",
                     help="Keep each run's images, sources, compiler output and serial log."),
        verbose_option,
    )  # fmt: skip
    return _with_options(command, options)


def verbose_option(command: Command) -> Command:
    def show_steps(context: click.Context, parameter: click.Parameter, is_set: bool) -> None:
        if is_set:
            logger.setLevel(logging.DEBUG)

    help_text = "Log each step and command, with its time."
    option = click.option(
        "--verbose", "-v", is_flag=True, expose_value=False, callback=show_steps, help=help_text
    )
    return option(command)


def connection_options(command: Command) -> Command:
    """How to reach a physical board."""
    options = (
        click.option("--port", help="A board's serial port, or a socket:// or rfc2217:// URL."),
        click.option("--probe", metavar="SERIAL", help="Which probe, when several are attached."),
        click.option("--baud", type=click.IntRange(1200, 20_000_000), metavar="N",
                     help="Default: 115200."),
        click.option("--flasher", type=click.Choice(["openocd", "pyocd"]),
                     help="Default: the first found."),
        click.option("--flash-command", metavar="COMMAND",
                     help="Flash with this; it may hold {elf}, {bin}, {hex} and {probe}."),
        click.option("--reset-command", metavar="COMMAND",
                     help="Run after flashing, and when the board hangs."),
    )  # fmt: skip
    return _with_options(command, options)


def _with_options(command: Command, options: Sequence[Callable[[Command], Command]]) -> Command:
    for option in reversed(options):
        command = option(command)
    return command
