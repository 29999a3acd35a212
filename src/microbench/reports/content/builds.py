"""Provenance: the builds, boards and models behind the figures."""

from collections.abc import Iterable, Mapping, Sequence

from microbench.reports.comparison import Comparison
from microbench.reports.tables import Row, Table, words
from microbench.results.schema import Run

Facts = Mapping[str, str | None]


def builds_table(labelled: Iterable[tuple[str, Run]]) -> Table:
    return _table("Runtime", ((label, _build(run)) for label, run in labelled))


def provenance_tables(comparisons: Sequence[Comparison]) -> list[Table]:
    runs = [pair for comparison in comparisons for pair in comparison.labelled]
    archives = (
        (label, {"archive": name, "SHA-256": checksum})
        for label, run in runs
        for name, checksum in run.runtime.build.libraries.items()
    )
    tables = [
        builds_table(runs),
        _table("Board", ((run.board.name, _board(run)) for _, run in runs)),
        _table("Model", ((run.model.name, {"SHA-256": run.model.sha256}) for _, run in runs)),
        _table("Check", ((run.model.name, _check(run)) for _, run in runs if run.check.inputs)),
        _table("Adapter", ((label, _adapter(run)) for label, run in runs)),
        _table("Library", archives),
    ]
    return [table for table in tables if table.columns]


def _table(title: str, items: Iterable[tuple[str, Facts]]) -> Table:
    """One row for each distinct item, and one column for each fact that any of them has."""
    distinct = {(label, *facts.values()): (label, facts) for label, facts in items}.values()
    columns = tuple(
        name
        for name in next((facts for _, facts in distinct), {})
        if any(facts[name] for _, facts in distinct)
    )
    rows = (Row(label, tuple(words(facts[name]) for name in columns)) for label, facts in distinct)
    return Table(title, columns, tuple(rows))


def _on_off(value: bool | None) -> str | None:
    return None if value is None else "on" if value else "off"


def _number(value: int | None) -> str | None:
    return None if value is None else str(value)


def _build(run: Run) -> Facts:
    build = run.runtime.build
    return {
        "version": run.runtime.version,
        "core": build.core,
        "float ABI": build.float_abi,
        "kernels": build.kernels,
        "asserts": _on_off(build.asserts),
        "optimised for": build.optimisation,
        "compiler": build.compiler,
    }


def _board(run: Run) -> Facts:
    board = run.board
    return {
        "core": board.core,
        "emulator": board.emulator,
        "clock, Hz": _number(board.clock_hz),
        "wait states": _number(board.wait_states),
        "caches": _on_off(board.caches),
        "counter": board.counter,
    }


def _check(run: Run) -> Facts:
    check = run.check
    return {
        "reference": check.reference,
        "tolerance": check.tolerance,
        "inputs": _number(check.inputs),
        "seed": _number(check.seed),
    }


def _adapter(run: Run) -> Facts:
    runtime = run.runtime
    return {"toolchain": runtime.toolchain, "libc": runtime.libc, "flags": " ".join(runtime.flags)}
