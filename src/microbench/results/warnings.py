"""Every warning that a result can hold. A function's name is the warning's code.

Its arguments become the warning's `runtime` and `facts`, which are what code reads. It returns the
message, which is for people: whole sentences that name the runtimes concerned and end with advice.
"""

import functools
import inspect
from collections.abc import Callable, Iterable, Iterator
from typing import ParamSpec

from msgspec.structs import replace

from microbench.results.schema import ModelInfo, Result, ResultWarning, Run
from microbench.support.text import counted

Facts = ParamSpec("Facts")

KERNELS_ONLY = "kernels_only"
"""The code with which a plug-in says that its figures leave out the runtime itself."""


def _warning(message: Callable[Facts, str]) -> Callable[Facts, ResultWarning]:
    """Turn a function that returns a message into one that returns a ResultWarning."""

    @functools.wraps(message)
    def make(*given: Facts.args, **named: Facts.kwargs) -> ResultWarning:
        call = inspect.signature(message).bind(*given, **named)
        values = call.arguments
        values |= {name: tuple(v) for name, v in values.items() if isinstance(v, Iterator)}
        return ResultWarning(
            code=message.__name__.rstrip("_"),
            message=message(*call.args, **call.kwargs),
            runtime=values.get("runtime"),
            facts={name: _text(value) for name, value in values.items() if name != "runtime"},
        )

    return make


def _text(fact: object) -> str:
    return ", ".join(map(_text, fact)) if isinstance(fact, tuple | list | dict) else str(fact)


def about_model(
    warning: ResultWarning, model: ModelInfo, board: str | None = None
) -> ResultWarning:
    return replace(warning, model=model.name, model_sha256=model.sha256, board=board)


def about_run(warning: ResultWarning, run: Run) -> ResultWarning:
    return replace(about_model(warning, run.model, run.board.name), runtime=run.runtime.name)


def concerns(warning: ResultWarning, model: ModelInfo) -> bool:
    """Return whether the warning is about this model.

    Two files can share a name, so the digest counts too. The first release stored only the name.
    """
    return warning.model == model.name and warning.model_sha256 in (None, model.sha256)


def caveats(result: Result) -> list[ResultWarning]:
    """Return the warnings that say what a runtime's figures leave out. Every view repeats them."""
    return [warning for warning in result.warnings if warning.code == KERNELS_ONLY]


# The choice of runtimes and builds


@_warning
def only_baseline(download: str | None) -> str:
    get_one = f"For tf-micro with nothing to build, run `{download}`. " if download else ""
    return f"There is no real runtime to run. {get_one}`runtime add` also takes your own builds."


@_warning
def ready_built(runtime: str, maker: str, sources_of: str) -> str:
    return f"{runtime} is {maker}'s ready-built library, from sources of {sources_of}."


@_warning
def no_fit(why: str, runtime: str | None = None) -> str:
    return why


@_warning
def no_build_for_chips(runtime: str, chips: Iterable[str]) -> str:
    return f"{runtime} has no build for {', '.join(chips)}."


@_warning
def clock_out_of_reach(clock_hz: int, chips: Iterable[str]) -> str:
    return f"These cannot run at {clock_hz / 1e6:g} MHz, and were left out: {', '.join(chips)}."


@_warning
def slow_to_compile(runtime: str) -> str:
    return (
        f"{runtime} was left out, since it takes seconds to compile each case. To run it, give "
        f"--runtime {runtime}, and --only for fewer cases."
    )


@_warning
def broken_plugin(why: str) -> str:
    return why


@_warning
def format_(runtime: str, model_format: str, readable: str) -> str:
    return f"{runtime} does not read .{model_format}; give the .{readable} to include it."


@_warning
def idle_features(runtime: str, built_for: str, board: str, core: str, idle: Iterable[str]) -> str:
    return (
        f"{runtime} is built for {built_for} and leaves {board}'s {' and '.join(idle)} idle. "
        f"Add a build for {core} to see it at its best."
    )


@_warning
def several_builds(
    runtime: str, count: int, board: str, folder: str, kernels: str, asserts: bool
) -> str:
    return (
        f"{runtime} has {count} builds that fit {board} equally well; the one in {folder} ran, "
        f"with {kernels} kernels and asserts {'on' if asserts else 'off'}. To run another, "
        "register its folder under its own --name."
    )


@_warning
def other_toolchain(runtime: str, built_with: str, linked_with: str) -> str:
    return (
        f"{runtime} was built with {built_with}, but is linked with {linked_with} and its C "
        "library, which moves the figures a little. To use another GCC, give `runtime add` its "
        "folder in --toolchain."
    )


@_warning
def second_core(runtime: str) -> str:
    return (
        f"{runtime} gives half of some kernels to a second core. Both halves are counted here, "
        "on one core, so expect less on a chip with two."
    )


@_warning
def translated(runtime: str, remark: str) -> str:
    return f"{runtime} {remark}"


@_warning
def open_axes(inputs: Iterable[tuple[str, str]]) -> str:
    shapes = ", ".join(f"{name} is {shape}" for name, shape in inputs)
    return (
        f"The model has dynamic axes ({shapes}), and ran with the sizes stored in the file, "
        "usually 1. Give the real sizes in --shape."
    )


@_warning
def several_signatures(ran: str, others: Iterable[str]) -> str:
    return (
        f"The model has several signatures, and {ran} ran. Give --signature for "
        f"{' or '.join(others)}."
    )


@_warning
def signature_moved(first: str, first_before: str) -> str:
    return (
        f"A device runs a file's first graph, so in the new file '{first}' comes first. A "
        f"plain invoke now runs that, where the original's ran '{first_before}'."
    )


@_warning
def shape_fixed(inputs: Iterable[str]) -> str:
    return f"The new file takes only {', '.join(inputs)}."


@_warning
def batch_fixed() -> str:
    return "The original takes any batch size, and the new file only the one that it states."


@_warning
def edge_changed(edge: str, now: str, before: str) -> str:
    return f"In the new file, {edge} is {now}. It was {before}, so change the code that uses it."


@_warning
def overlap(tried_on: str) -> str:
    return (
        f"Tensors overlap in the new file. That is safe only with {tried_on}. Other kernels may "
        "give wrong answers with no error, so optimize the original again if you change them."
    )


@_warning
def overlap_untried(runtime: str, tried_on: str) -> str:
    return (
        "The model's memory plan overlaps tensors, which is safe only with the kernels that it was "
        f"tried on ({tried_on}). {runtime} has other kernels, so run `microbench optimize` on the "
        "original model with this runtime."
    )


@_warning
def iostream_replaced(runtime: str) -> str:
    return f"{runtime} logs through a stand-in for iostream; the real one needs much more flash."


@_warning
def built_elsewhere(runtime: str, has_hooks: bool) -> str:
    hooks = " Its idle operator hooks add a little to the time." if has_hooks else ""
    return (
        f"{runtime} was built and flashed outside microbench, so its flash and most of its RAM "
        f"are not measured, and its time includes the project's interrupts.{hooks} "
        "Compare it only with runs of the same project."
    )


# The check


@_warning
def doubtful_data(doubt: str) -> str:
    return doubt


@_warning
def weak_check(runtime: str, doubt: str) -> str:
    return f"{runtime} {doubt}"


@_warning
def biased_rounding(runtime: str, operator: str, others: int) -> str:
    more = f" and {others:,} more" if others else ""
    return (
        f"{runtime} is within one quantization step, but its errors are mostly in one direction in "
        f"{operator}{more}. That can add up over the layers, so check its rounding."
    )


@_warning
def beyond_tolerance(runtime: str, mismatch: str) -> str:
    return f"{runtime} is within your tolerance, but not within the default one. {mismatch}."


@_warning
def clears_state(runtime: str) -> str:
    return (
        f"{runtime} clears the LSTM's state for each inference, and was checked on that basis. "
        "That suits a model that takes a whole sequence at once, but not a streaming one."
    )


# The measurement


@_warning
def leak(runtime: str, size: int) -> str:
    return (
        f"{runtime} leaks {size:,} bytes of heap in each inference, so its RAM figure holds for a "
        "few inferences only. Mend the leak before relying on it."
    )


@_warning
def retries(runtime: str, count: int) -> str:
    return (
        f"{runtime} was measured again {counted(count, 'time')}, after damaged frames, a reset or "
        "a hang. The figures are sound, but check the cable and the power supply."
    )


@_warning
def reset_clock(runtime: str, clock_hz: int, intended_mhz: int) -> str:
    return (
        f"{runtime} ran at {clock_hz / 1e6:g} MHz, since the {intended_mhz} MHz clock did not "
        "start. With fewer wait states it needs fewer cycles; check the board's name and its power."
    )


@_warning
def unknown_limits(board: str, mhz: int | None, wait_states: int | None) -> str:
    return (
        f"The limits of the chip on {board} are unknown, and a chip beyond them can misread its "
        f"flash. Check {mhz} MHz with {wait_states} wait states against its data sheet, or set "
        "`chip` in the board's entry."
    )


@_warning
def clock_mismatch(runtime: str, stated_hz: int, observed_hz: float | None) -> str:
    seen = f"timed {observed_hz / 1e6:.3g} MHz" if observed_hz else "could not time it"
    return (
        f"{runtime}: the board states a clock of {stated_hz / 1e6:g} MHz, but the host {seen}. "
        "The cycle counts are still valid, but microseconds are left out; check the clock set-up."
    )


@_warning
def no_profile(board: str, why: str) -> str:
    return f"There is no profile on {board}: {why}."


@_warning
def no_estimate(board: str, why: str) -> str:
    return f"There is no estimate on {board}: {why}."


@_warning
def deadline_is_a_count(count: int) -> str:
    return f"--max-time {count} counts instructions. For milliseconds on the chip, write {count}ms."


@_warning
def starts_slower(start_mhz: float, mhz: float) -> str:
    return (
        f"The chip starts at {start_mhz:g} MHz, and is estimated at {mhz:g}. Raise its clock in "
        f"your firmware, or give --clock {start_mhz:g}MHz."
    )


@_warning
def no_such_clock(clock_hz: int, clocks_mhz: Iterable[float]) -> str:
    own = " or ".join(f"{mhz:g}" for mhz in clocks_mhz)
    return f"The chip cannot run at {clock_hz / 1e6:g} MHz, but only at {own}. Give that --clock."


@_warning
def no_battery_life(missing: Iterable[str]) -> str:
    return f"For the battery's life, give {' and '.join(missing)} too."


@_warning
def too_close(runtime: str, span: str, deadline: str) -> str:
    return (
        f"{runtime} takes an estimated {span} on its slowest input, which is too close to the "
        f"deadline of {deadline} to tell. Measure it on a board, or leave more margin."
    )


# Runs side by side


@_warning
def unequal_builds(what: str, sides: str, why: str) -> str:
    return f"The builds differ in {what} ({sides}). {why}; match the {what} to be fair."


@_warning
def other_inputs(runtimes: Iterable[str]) -> str:
    return (
        f"{', '.join(runtimes)} ran on other inputs or labels, so their time and accuracy are not "
        "ranked. Measure with the same --seed, --input and --labels to compare them."
    )


@_warning
def other_timing_model() -> str:
    return (
        "Some estimates come from an earlier timing model, so they are not ranked. "
        "Compare their instructions, or measure again."
    )


@_warning
def no_stored_match(which: str) -> str:
    return (
        f"{which} holds no run of the same model file on the same board, so nothing of it is "
        "shown. See what it holds with `microbench report`."
    )
