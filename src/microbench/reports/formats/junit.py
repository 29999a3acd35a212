"""JUnit XML for a CI server: a suite for each model and board, and a test for each run."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from microbench.reports.comparison import comparisons
from microbench.results.diff import Diff
from microbench.results.matrix import is_fault
from microbench.results.metrics import METRICS, metric_named
from microbench.results.schema import Result, Run
from microbench.support.text import printable

_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render(result: Result) -> str:
    root = Element("testsuites", name="microbench")
    for comparison in comparisons(result):
        title = printable(comparison.title)
        suite = SubElement(root, "testsuite", name=title)
        for label, run in comparison.labelled:
            _describe(run, SubElement(suite, "testcase", classname=title, name=printable(label)))
        if warnings := comparison.messages:
            SubElement(suite, "system-err").text = "\n".join(map(printable, warnings))
    return _document(root)


def render_diff(diff: Diff) -> str:
    """Return the diff as XML: a suite for each model and board, and a test for each runtime."""
    root = Element("testsuites", name="microbench diff")
    suites: dict[str, Element] = {}
    for each in diff.cases:
        title = printable(f"{each.model} on {each.board}")
        if title not in suites:
            suites[title] = SubElement(root, "testsuite", name=title)
        case = SubElement(suites[title], "testcase", classname=title, name=printable(each.runtime))
        values: dict[str, object] = {"verdict": each.verdict}
        for change in each.changes:
            values |= {f"{change.metric}_old": change.old, f"{change.metric}_new": change.new}
        _add_properties(case, values)
        if message := printable("; ".join(each.failures)):
            SubElement(case, "failure", type=each.verdict, message=message).text = message
        elif not each.changes:
            SubElement(case, "skipped", message=printable(each.reason or each.verdict))
    for suite in suites.values() if diff.caveats else ():
        SubElement(suite, "system-err").text = "\n".join(map(printable, diff.caveats))
    return _document(root)


def _document(root: Element) -> str:
    for element in (root, *root):
        for attribute, tag in _COUNTED.items():
            element.set(attribute, str(len(list(element.iter(tag)))))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add_properties(case: Element, values: dict[str, object]) -> None:
    properties = SubElement(case, "properties")
    for name, value in values.items():
        if value is not None:
            SubElement(properties, "property", name=name, value=str(value))


def _describe(run: Run, case: Element) -> None:
    # Figures are properties. The `time` attribute means seconds, which a count is not.
    figures = {metric.field_name(run.time.unit): metric.read(run) for metric in METRICS.values()}
    _add_properties(case, {"status": run.status, **figures})

    problems = [] if run.status == "ok" else [": ".join(filter(None, [run.status, run.reason]))]
    missed = run.exceeded_limits.values()
    problems += (metric_named(limit.metric).shortfall(limit, run.time.unit) for limit in missed)
    message = printable("; ".join(problems))
    if run.failed or is_fault(run):
        kind = "over_limit" if run.status == "ok" else run.status
        SubElement(case, "failure", type=kind, message=message).text = message
    elif problems:
        SubElement(case, "skipped", message=message)
    if run.log:
        SubElement(case, "system-out").text = "\n".join(map(printable, run.log))
