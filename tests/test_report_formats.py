"""Each format is what its readers expect, whatever the names in it."""

import csv
import io
import json
import re
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from fixtures.made_up import broken, changed, on_hardware, profiled, result, run
from markdown_it import MarkdownIt

from microbench.api.report import report
from microbench.errors import MicrobenchError
from microbench.reports import FORMATS, format_for, render
from microbench.results import warnings
from microbench.results.schema import Limit, Memory, ResultWarning
from microbench.results.store import load, save

NAME = '=1+1|<script>"x"</script> *b* _i_ `c` [l](u) &amp; \\|;\n\x1b[31m\x9b\u202e'


def awkward():
    runs = [
        profiled(NAME, NAME, model=NAME, board=NAME, version=NAME, ops=(NAME,), log=(NAME,)),
        run("beta", model=NAME, board=NAME, memory=Memory(flash_parts={NAME: 1})),
        broken(model=NAME, board=NAME, reason=NAME),
        run(NAME, model="other", board=NAME, ops=(NAME,)),
    ]
    return result(*runs, warnings=[ResultWarning(code=NAME, message=NAME)])


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def named(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]


@pytest.mark.parametrize("format", FORMATS)
def test_no_format_holds_a_control_character(format):
    assert render(awkward(), format).replace("\n", "").isprintable()


@pytest.mark.parametrize("format", [name for name in FORMATS if name != "folded"])
def test_empty_results_and_zeros_render(format):
    zeros = [run(name, (0,), dispatch=0, model=model) for name in "ab" for model in "xy"]
    for runs in ([], [broken()], [broken(), broken(model="kws")], [*zeros, run(model="x")]):
        assert render(result(*runs), format).endswith("\n")


def test_names_stay_text_in_markdown_and_html():
    markdown = MarkdownIt().enable(["table", "strikethrough"]).render(render(awkward(), "markdown"))
    for page in Page(markdown), Page(render(awkward(), "html")):
        assert not {"script", "em", "code", "img"} & {tag for tag, _ in page.tags}
        assert all(link["href"].startswith("#") for link in page.named("a"))
        assert page.text.count(NAME.split("\n")[0]) > 8


def test_commands_are_code_in_markdown():
    raised = (
        warnings.only_baseline("microbench runtime add tf-micro --prebuilt nxp"),
        warnings.unknown_limits("b", 100, 1),
    )
    command = "microbench optimize '<b>*a*</b>.tflite' -o optimized.tflite"
    made = result(run(), broken(reason=f"`{command}` may help."), warnings=raised)
    page = Page(MarkdownIt().enable("table").render(render(made, "markdown")))
    assert len(page.named("code")) == 4 and not page.named("b")
    assert command in page.text and "`" not in page.text


def test_a_release_note_has_totals_reasons_and_means():
    runs = [run(model="x"), run("beta", (19_000,), model="x"), run(model="y")]
    text = render(result(*runs, broken("beta", model="y")), "markdown")
    assert "| &emsp;alpha | 10,000 | 2,000 | 13,000 | ok | **\\*** |" in text
    assert "| &emsp;beta | - | - | - | fault |  |" in text
    assert "- beta, fault for y: It hit a bus fault." in text
    assert "### Geometric mean on qemu-m3" in text
    assert "by operator" not in text
    assert "| 1 FULLY_CONNECTED | 7,000 |" in render(result(run()), "markdown")


def test_html_is_self_contained_and_draws_only_ok_runs():
    releases = run(version="1.0"), run(times=(7000,), version="2.0")
    source = render(result(*releases, run("unchecked", status="unverified")), "html")
    page = Page(source)
    assert not re.search(r"https?:|src=|url\(|@import", source)
    assert len(page.named("circle")) == 2 * len(page.named("svg")) == 4
    assert "alpha across releases" in page.text and "-20.0%" in page.text


def test_a_flame_graph_nests_callees_within_their_callers():
    boxes = [span for span in Page(render(result(profiled()), "html")).named("span") if span]
    styles = {box["title"]: box["style"] for box in boxes if "title" in box}
    assert (
        styles["1 FULLY_CONNECTED: 8,000 instructions, 80.0%"] == "--depth:0;left:20.0%;width:80.0%"
    )
    assert styles["__aeabi_fmul: 6,000 instructions, 60.0%"] == "--depth:3;left:20.0%;width:60.0%"


def test_csv_has_runs_operators_and_functions():
    rows = list(csv.DictReader(io.StringIO(render(result(profiled(), broken()), "csv"))))
    assert [row["record"] for row in rows] == ["run"] * 2 + ["operator"] * 2 + ["function"] * 3
    assert [row["inference"] for row in rows[:2]] == ["10000", ""]
    assert (rows[3]["time"], rows[-1]["function"], rows[-1]["self"]) == (
        "8000",
        "__aeabi_fmul",
        "6000",
    )


def test_csv_holds_no_formula():
    rows = list(csv.reader(io.StringIO(render(awkward(), "csv"))))
    assert len({len(row) for row in rows}) == 1
    assert not [field for row in rows for field in row if field.startswith(("=", "+", "-", "@"))]


def test_junit_fails_what_the_command_fails():
    over = run("over", limits=(Limit(metric="ram", limit=10, headroom=-5),))
    runs = run(), broken(reason=NAME), broken("known", expected=True), over
    root = ElementTree.fromstring(render(result(*runs), "junit"))
    assert [root.get(count) for count in ("tests", "failures", "skipped")] == ["4", "2", "1"]
    assert [case.get("name") for case in root.findall(".//failure/..")] == ["broken", "over"]
    assert not root.findall(".//*[@time]")


def events(*runs):
    return json.loads(render(result(*runs), "trace"))["traceEvents"]


def test_a_trace_has_a_track_and_a_counter_for_each_runtime():
    trace = events(run(), run("beta"), broken())
    process, *tracks = [event["args"]["name"] for event in trace if event["ph"] == "M"]
    assert "not time: 1 us on the axis is 1 instruction" in process
    assert tracks == ["alpha", "beta", "broken (fault)"]
    spans = [(event["ts"], event["dur"]) for event in trace if event["ph"] == "X"]
    assert spans == [(0, 10_000), (0, 1000), (1000, 7000), (8000, 1000), (9000, 1000)] * 2
    assert {event["name"] for event in trace if event["ph"] == "C"} == {"alpha", "beta"}


def test_a_trace_is_in_real_time_only_with_a_checked_clock():
    clocked = on_hardware("a", [10_000])
    for each, duration in (clocked, 100), (changed(clocked, "time", microseconds=None), 10_000):
        process, _, inference, *_ = events(each)
        assert inference["dur"] == duration
        assert ("not time" in process["args"]["name"]) == (each is not clocked)


def test_folded_stacks_start_at_the_operator():
    lines = render(result(profiled()), "folded").splitlines()
    assert lines[0] == "between operators;invoke 1000"
    assert lines[-1] == "1 FULLY_CONNECTED;invoke;dense;__aeabi_fmul 6000"
    assert "\nbeta;0 FULLY_CONNECTED;" in render(result(profiled(), profiled("beta")), "folded")
    with pytest.raises(MicrobenchError, match="microbench profile"):
        render(result(run()), "folded")


def test_formats_by_name_and_by_file():
    names = ("a.MD", "a.trace.json", "a.json", "a.xml", "json")
    assert list(map(format_for, names)) == ["markdown", "trace", "json", "junit", None]
    with pytest.raises(MicrobenchError, match="nearest, 'html'"):
        report(result(run()), "htm")


def test_the_package_is_cheap_to_import():
    code = "import sys, microbench.reports; assert not {'msgspec', 'jinja2'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_command_merges_files_and_exits_0_whatever_their_statuses(cli, tmp_path):
    first, second, merged = (tmp_path / name for name in ("a.json", "b.json", "all.json"))
    save(result(run()), first)
    save(result(broken()), second)
    shown = cli("report", first, second)
    assert (shown.returncode, shown.stdout) == (0, report([first, str(second)]))
    assert cli("report", first, second, "--output", merged).returncode == 0
    assert load(merged).runs == (run(), broken())
    missing = cli("report", tmp_path / "missing.json")
    assert missing.returncode == 2 and "There is no result at" in missing.stderr
