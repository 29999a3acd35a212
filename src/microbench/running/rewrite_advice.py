"""The `optimize` command to suggest, when a quick look at the graph says that it would help."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from microbench.model.graph import Model
from microbench.model.memory_plan import KernelLibrary
from microbench.model.trouble import unrunnable_operators
from microbench.results.metrics import DURATION, RAM, TIME
from microbench.results.schema import Run
from microbench.rewriting.catalogue import OVERLAP, PLAN
from microbench.rewriting.outlook import Opportunity, opportunities
from microbench.running.case import Case
from microbench.running.costs import lacking, time_shares
from microbench.runtimes.model_files import links_model_file, may_follow_plans
from microbench.support.files import BUNDLED_MODELS, encodable

_MAY_BE_REPAIRED = (
    *("wrong_result", "wrong_shape", "not_linked", "refusal", "failure", "logged_error", "crash"),
    *("invalid_plan", "overwriting_plan"),
)
_LEAST_SHARE_OF_EXCESS = 0.5
"""The share of a missed limit's excess that rewrites must promise to remove, to be offered."""


def rewrite_advice(case: Case, run: Run) -> str:
    """Return a sentence that ends with the command, or "" if no rewrite applies."""
    if case.model.format != "tflite" or not (lacking(run) or run.cause in _MAY_BE_REPAIRED):
        return ""
    kernels, activations = KernelLibrary.of(run.runtime).kernels, run.memory.arena_activations
    found = opportunities(
        case.model,
        kernels,
        activations,
        case.board.entry.ram,
        has_wrong_shape=run.cause == "wrong_shape",
    )
    if not may_follow_plans(run):
        found = [each for each in found if each.name not in (PLAN, OVERLAP)]
    chosen = dict(_cures(case, run, found) if lacking(run) else _repairs(case, run, found))
    if not chosen:
        return ""
    allowed = [each.allow for each in chosen if each.allow]
    return f"`{_command(case, allowed)}` may help: it can {' and '.join(chosen.values())}."


def _cures(case: Case, run: Run, found: list[Opportunity]) -> Iterator[tuple[Opportunity, str]]:
    """Yield the best rewrite for each resource that the run is short of, preferring exact ones."""
    shares, missed = time_shares(run), run.exceeded_limits

    def share(rewrite: Opportunity) -> float:
        return sum(shares.get((0, index), 0) for index in rewrite.operators)

    for benefit in lacking(run):
        helpful = [each for each in found if benefit in each.helps]
        if benefit == "ram" and run.memory.is_arena_set_by_setup:
            continue
        if benefit == "ram" and (saving := [each for each in helpful if each.ram_saved]):
            exact = [each for each in saving if each.allow is None]
            excess = -missed[RAM.key].headroom if RAM.key in missed else 1
            is_enough = sum(each.ram_saved for each in exact) >= excess
            best = max(exact if is_enough else saving, key=lambda each: each.ram_saved)
            if sum(each.ram_saved for each in saving) >= excess * _LEAST_SHARE_OF_EXCESS:
                yield best, f"{best.phrase}, which saves about {best.ram_saved:,} bytes"
        elif benefit == "time" and helpful:
            best = max(helpful, key=share)
            late = missed.get(DURATION.key) or missed[TIME.key]
            if share(best) >= _LEAST_SHARE_OF_EXCESS * late.headroom / (late.headroom - late.limit):
                kinds = {case.model.main.operators[index].op for index in best.operators}
                what = f"{min(kinds)} takes" if len(kinds) == 1 else "those operators take"
                yield best, f"{best.phrase} ({what} {share(best):.0%} of the time)"
        elif benefit == "flash":
            links_file = links_model_file(run.runtime)
            useful = (each for each in helpful if links_file or each.name != "strip")
            if first := next((each for each in useful if not each.allow), None):
                yield first, first.phrase


def _repairs(case: Case, run: Run, found: list[Opportunity]) -> Iterator[tuple[Opportunity, str]]:
    """Yield the first repair that touches the operator to blame, or the file as a whole."""
    is_of_file = run.cause in ("wrong_shape", "invalid_plan", "overwriting_plan")
    blamed = {run.blamed[1]} if run.blamed and run.blamed[0] == 0 else set()
    if run.cause == "not_linked":  # Such a refusal names its operator only in words.
        blamed = {each.index for each in unrunnable_operators(case.model) if each.subgraph == 0}
    for each in found:
        if "repair" in each.helps and (is_of_file or not blamed.isdisjoint(each.operators)):
            yield each, each.phrase
            return


def _command(case: Case, allowed: list[str]) -> str:
    board, options = case.board, case.options
    words = [
        "microbench",
        "optimize",
        _as_argument(case.model),
        "--runtime",
        case.runtime.info.name,
    ]
    words += ["--chip" if board.chip else "--board", board.name]
    deadline = options.deadline and f"{options.deadline / 1000:f}".rstrip("0").rstrip(".")
    values = {
        "--max-ram": options.max_ram,
        "--max-flash": options.max_flash,
        "--max-time": f"{deadline}ms" if deadline else options.max_time,
        "--clock": options.clock,
        "--signature": options.signature,
    }
    for name, shape in options.shape:
        words += ["--shape", f"{name}={'x'.join(map(str, shape))}".removeprefix("=")]
    words += [word for flag, value in values.items() if value for word in (flag, str(value))]
    words += [word for name in allowed for word in ("--allow", name)]
    return shlex.join([*words, "-o", "optimized.tflite"])


def _as_argument(model: Model) -> str:
    """Return the model's path from the working folder. A result names no folder outside that."""
    folder = model.file.absolute().parent if model.file else None
    if folder == BUNDLED_MODELS and not Path(model.name).exists():
        return model.name
    if folder is None or ".." in folder.parts or not folder.is_relative_to(Path.cwd()):
        return "MODEL"
    path = encodable(str(folder.relative_to(Path.cwd()) / model.name))
    return f"./{path}" if path.startswith("-") else path
