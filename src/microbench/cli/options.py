"""The options that several commands share."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click

from microbench import reports
from microbench.errors import MicrobenchError
from microbench.running.option_table import Option, options_of
from microbench.support.log import logger

Command = TypeVar("Command", bound=Callable[..., Any])

PATH = click.Path(path_type=Path, readable=False)


def table_options(group: type, *only: str) -> Callable[[Command], Command]:
    """Return a decorator that adds the flags of a group of options, or `only` some of them."""
    rows = options_of(group)
    return partial(_with_options, options=[_flag(name, rows[name]) for name in only or rows])


def _flag(name: str, option: Option) -> Callable[[Command], Command]:
    flag = "--" + name.replace("_", "-")

    def check(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> object:
        if not given:
            return option.default
        if option.names_input_file and len(set(given)) > 1:
            hint = "give it once; --input may be a folder of files"
            raise MicrobenchError(f"{flag} is given as both {given[0]} and {given[-1]}", hint)
        value = given if option.may_repeat else given[-1]
        option.checked(flag, value)
        return value

    return click.option(
        flag, multiple=True, callback=check, metavar=option.metavar, help=option.help
    )


def format_options(formats: Sequence[str]) -> Callable[[Command], Command]:
    options = (
        click.option("--format", "output_format", type=click.Choice(formats, case_sensitive=False),
                     help="The form of the report. Default: what the extension of --output "
                          "implies, or else table."),
        click.option("--output", "-o", type=PATH, help="Write to this file, not to stdout."),
    )  # fmt: skip
    return partial(_with_options, options=options)


def output_options(command: Command) -> Command:
    return format_options(reports.FORMATS)(command)


def view_options(command: Command) -> Command:
    """Add the flags that say how a result is shown. `take_view` collects their values."""
    options = (
        click.option("--details", is_flag=True, help="Show every figure, not just the answer."),
        click.option("--against", metavar="RUNTIME",
                     help="Give ratios to this runtime. Default: the best that could be shipped."),
    )  # fmt: skip
    return _with_options(command, options)


def take_view(arguments: dict[str, Any]) -> reports.View:
    """Remove the values of `view_options` from the arguments, and return them as a View."""
    return reports.View(details=arguments.pop("details"), against=arguments.pop("against"))


def selectors(command: Command) -> Command:
    """Add the flags that choose which of a stored result's runs to show."""
    help_text = "Show only the runs whose {} has this name or pattern; may be repeated."
    options = [
        click.option(
            f"--{name}", f"{name}s", multiple=True, metavar="NAME", help=help_text.format(name)
        )
        for name in ("model", "board", "runtime")
    ]
    return _with_options(command, options)


def board_option(command: Command) -> Command:
    help_text = "Run on this board or bench; may be repeated. Default: qemu-m3."
    return click.option("--board", "boards", multiple=True, metavar="NAME", help=help_text)(command)


def target_options(command: Command) -> Command:
    """Add the flags that say what to run a model on."""
    options = (
        board_option,
        click.option("--chip", "chips", multiple=True, metavar="NAME",
                     help="Estimate milliseconds on this chip, and whether it fits. It may be "
                          "repeated, or be `all`."),
        click.option("--runtime", "runtimes", multiple=True, metavar="NAME",
                     help="Run only these; may be repeated. Default: baseline and all that fit."),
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


def _with_options(command: Command, options: Sequence[Callable[[Command], Command]]) -> Command:
    for option in reversed(options):
        command = option(command)
    return command
