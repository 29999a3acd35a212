"""Sentences that say where the RAM, flash or time of a run that is over a limit goes."""

from collections import defaultdict
from collections.abc import Iterator

from microbench.board import cores
from microbench.model import facts
from microbench.model.graph import Model
from microbench.model.signatures import part_that_runs
from microbench.results.metrics import DURATION, FLASH, RAM, TIME
from microbench.results.schema import Run
from microbench.rewriting.catalogue import Benefit
from microbench.running.case import Case

_SERVED_BY_CMSIS_NN = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
_MOST_TENSORS_NAMED = 3


def lacking(run: Run) -> list[Benefit]:
    """Return the resources that the run is short of: "ram", "flash" or "time"."""
    if run.cause in ("out_of_ram", "too_large"):
        return ["ram"] if run.cause == "out_of_ram" else ["ram", "flash"]
    kinds: dict[str, Benefit] = {
        RAM.key: "ram",
        FLASH.key: "flash",
        TIME.key: "time",
        DURATION.key: "time",
    }
    return list(dict.fromkeys(kinds[metric] for metric in run.exceeded_limits if metric in kinds))


def where_it_goes(case: Case, run: Run) -> Iterator[str]:
    wanted, memory = lacking(run), run.memory
    if "ram" in wanted and run.cause != "too_large":  # That reason already names its tensor.
        yield _peak(part_that_runs(case.model), run)
    if "flash" in wanted and memory.flash_model:
        yield f"The model takes {memory.flash_model:,} bytes of flash, and the code the rest."
    if "time" in wanted and (shares := time_shares(run)):
        by_kind: dict[str, float] = defaultdict(float)
        for operator in run.operators:
            by_kind[operator.op] += shares[operator.subgraph, operator.index]
        op, share = max(by_kind.items(), key=lambda pair: pair[1])
        yield f"{op} takes {share:.0%} of the time."
        if _would_gain_from_cmsis_nn(case, run, shares):
            yield "This build has portable kernels; one with CMSIS-NN is much faster on this core."


def time_shares(run: Run) -> dict[tuple[int, int], float]:
    """Return each operator's share of the inference: of the estimate, if there is one."""
    total = run.estimate.cycles if run.estimate else run.time.inference
    return {
        (each.subgraph, each.index): (each.estimate.cycles if each.estimate else each.time or 0)
        / total
        for each in run.operators
        if total
    }


def _peak(model: Model, run: Run) -> str:
    live = facts.live_by_operator(model)
    if not live:
        return ""
    place = max(live, key=live.__getitem__)
    operator, total = model.find_operator(*place), run.memory.ram_total
    assert operator is not None
    if total and 2 * live[place] < total:
        return (
            f"Tensors take at most {live[place]:,} bytes, in {operator}; the rest is the "
            "runtime's own tables, scratch and stack."
        )
    held = [t for t in (*model.inputs_of(operator), *model.outputs_of(operator)) if t.data is None]
    largest = sorted(held, key=lambda tensor: -tensor.size)[:_MOST_TENSORS_NAMED]
    named = " and ".join(map(str, largest))
    return f"The peak is {live[place]:,} bytes of tensors in {operator}, which holds {named}."


def _would_gain_from_cmsis_nn(case: Case, run: Run, shares: dict[tuple[int, int], float]) -> bool:
    """Return whether most of the time is in int8 layers that the core's DSP unit could speed up."""
    is_portable = run.runtime.build.kernels == "portable" and run.runtime.kind == "interpreter"
    served = (
        shares.get((each.subgraph, each.index), 0)
        for each in case.model.operators()
        if each.op in _SERVED_BY_CMSIS_NN
        and any(tensor.dtype == "int8" for tensor in case.model.inputs_of(each)[:1])
    )
    return is_portable and cores.DSP in case.board.core.features and sum(served) > 0.5
