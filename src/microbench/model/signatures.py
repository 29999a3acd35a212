"""A model's signatures: the named graphs that a caller may run. A device runs the first graph."""

from dataclasses import replace
from typing import Any

from ai_edge_litert import schema_py_generated as schema

from microbench.errors import MicrobenchError, unknown_name
from microbench.model.circle import pack, unpack
from microbench.model.flatbuffer import DAMAGE, with_data
from microbench.model.graph import Model, Subgraph
from microbench.model.memory_plan import PLAN_METADATA

_MOST_SIGNATURES = 1_000


def signatures_of(model: Model) -> dict[str, int]:
    """Return the subgraph that each signature runs, by the signature's name."""
    root = schema.Model.GetRootAs(model.data, 0)
    try:
        tables = map(root.SignatureDefs, range(min(root.SignatureDefsLength(), _MOST_SIGNATURES)))
        found = {
            (each.SignatureKey() or b"").decode(errors="replace")[:200]: each.SubgraphIndex()
            for each in tables
        }
    except DAMAGE:  # no runtime reads this table, so the model still runs
        return {}
    return {name: number for name, number in found.items() if number < len(model.subgraphs)}


def has_other_signatures(model: Model) -> bool:
    """Return whether a signature names a graph other than the one that runs."""
    return any(signatures_of(model).values())


def signature_that_runs(model: Model) -> str | None:
    return next((name for name, number in signatures_of(model).items() if number == 0), None)


def part_that_runs(model: Model) -> Model:
    """Return a view of the model in which the graphs that only other signatures use are empty."""
    reached, waiting = {0}, [0]
    while waiting:
        for operator in model.subgraphs[waiting.pop()].operators:
            called = set(operator.subgraph_calls.values())
            waiting += [n for n in called - reached if 0 <= n < len(model.subgraphs)]
            reached |= called
    others = set(signatures_of(model).values()) - reached
    empty = Subgraph((), (), (), ())
    graphs = (
        empty if others and number not in reached else graph
        for number, graph in enumerate(model.subgraphs)
    )
    return replace(model, subgraphs=tuple(graphs))


def with_signature(model: Model, name: str | None) -> Model:
    """Return the model with that signature's graph moved to first place. No graph is removed."""
    if name is None:
        return model
    known = signatures_of(model)
    if not known:
        raise MicrobenchError(f"{model.name} has no signatures", "leave out --signature")
    if name not in known:
        raise unknown_name(f"signature of {model.name}", name, known)
    if known[name] == 0:
        return model
    tables = unpack(model.data)
    _swap_with_first(tables, known[name])
    return with_data(model, pack(tables, b"CIR0" if model.format == "circle" else b"TFL3"))


def _swap_with_first(tables: Any, chosen: int) -> None:
    graphs, moved = tables.subgraphs, {0: chosen, chosen: 0}
    graphs[0], graphs[chosen] = graphs[chosen], graphs[0]
    for signature in tables.signatureDefs:
        signature.subgraphIndex = moved.get(signature.subgraphIndex, signature.subgraphIndex)
    for operator in (operator for graph in graphs for operator in graph.operators or ()):
        options = vars(operator.builtinOptions) if operator.builtinOptions else {}
        for key in (key for key in options if key.endswith("SubgraphIndex")):
            options[key] = moved.get(options[key], options[key])
    # An offline memory plan lists the tensors graph by graph, so it no longer holds.
    tables.metadata = [
        each for each in tables.metadata or () if each.name != PLAN_METADATA.encode()
    ]
