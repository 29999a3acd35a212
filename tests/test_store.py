"""Result files, their JSON Schema, merging, and the statistics of samples."""

import gzip
import json
import random
from pathlib import Path

import jsonschema
import pytest
from fixtures.made_up import broken, changed, on_hardware, profiled, result, run

from microbench.errors import MicrobenchError
from microbench.reports import FORMATS, render
from microbench.results.json_schema import json_schema
from microbench.results.merge import merge, with_stored
from microbench.results.schema import BuildInfo, ResultWarning
from microbench.results.statistics import mann_whitney, samples_differ, summarise
from microbench.results.store import load, save, to_json

# From a real run, and never to be regenerated: it proves that old files stay readable.
SCHEMA_1 = Path(__file__).parent / "fixtures" / "schema1.json"
PUBLISHED = Path(__file__).parents[1] / "docs" / "result.schema.json"
MEMORY = ("ram_total", "arena_used", "arena_minimum", "arena_activations", "heap_peak")
MINIMAL = {
    "schema": 1,
    "warnings": [{"code": "c", "message": "Mind the gap."}],
    "runs": [
        {
            "model": {"name": "m", "sha256": "ab"},
            "board": {"name": "b"},
            "runtime": {"name": "r", "adapter": "a", "version": None},
            "status": "ok",
            "reason": None,
            "time": {"unit": "cycles", "init": 1, "inference": 1234, "samples": [1234]},
            "operators": [
                {"subgraph": 0, "index": 0, "op": "ADD", "calls": 1, "time": 9, "live_bytes": None}
            ],
            "memory": dict.fromkeys(MEMORY),
            "check": {"passed": True, "max_error": 0},
            "added_by_a_later_release": True,
        }
    ],
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_saved_result_loads_as_it_was(tmp_path, encoding):
    original = result(profiled(model="modèle"), broken(), on_hardware("beta", [5, 6, 7]))
    path = tmp_path / "new folder" / "result.json"
    save(original, path)
    path.write_bytes(path.read_text("utf-8").replace("\n", "\r\n").encode(encoding))
    assert load(path) == original


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a microbench result"),
        (b"\x1c\x00\x00\x00TFL3\xff\xfe", "not a microbench result"),
        (b"[1]", "not a microbench result"),
        (b'{"name": "package"}', "not a microbench result"),
        (b'{"schema": 1, "runs": [{"mod', "is damaged"),
        (b'{"schema": 1, "runs": [{"model": 3}]}', r"is damaged .*runs\[0\]\.model"),
        (b'{"schema": 1, "x": ' + b"[" * 100_000, "is damaged"),
        (b'{"schema": 2, "runs": "of another shape"}', "newer schema 2.*upgrade"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_named_for_what_it_is(tmp_path, content, message):
    (tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(MicrobenchError, match=message):
        load(tmp_path / "bad.json")


@pytest.mark.parametrize("format", [name for name in FORMATS if name != "folded"])
def test_old_and_minimal_files_render(tmp_path, format):
    (tmp_path / "minimal.json").write_text(json.dumps(MINIMAL))
    minimal = load(tmp_path / "minimal.json")
    assert minimal.microbench is None
    assert "1234" in render(minimal, format).replace(",", "")
    assert "Mind the gap." in render(minimal, format)
    old = load(SCHEMA_1)
    assert str(old.runs[1].time.inference) in render(old, format).replace(",", "")


def test_the_published_schema_is_current():
    assert PUBLISHED.read_text() == to_json(json_schema()), (
        "run: python -m microbench.results.json_schema docs/result.schema.json"
    )


def test_the_published_schema_tells_results_from_other_files():
    validator = jsonschema.Draft202012Validator(json.loads(PUBLISHED.read_text()))
    current = json.loads(render(result(profiled(), broken()), "json"))
    for document in (json.loads(SCHEMA_1.read_text()), MINIMAL, current):
        validator.validate(document)
    assert not validator.is_valid({**current, "schema": 2})
    assert not validator.is_valid({**current, "runs": [{**current["runs"][0], "status": "fine"}]})


def test_merging_drops_only_exact_duplicates():
    old, new, slower = run(version="1.0"), run(version="2.0"), run(times=(9,), version="2.0")
    merged = merge([result(old, new), result(run(version="1.0"), slower)])
    assert merged.runs == (old, new, slower)
    assert "| alpha 1.0 | alpha 2.0 #1 | alpha 2.0 #2 |".replace(
        "#", "#&ZeroWidthSpace;"
    ) in render(merged, "markdown")


def test_merging_audits_the_builds_afresh():
    checked = changed(run("alpha"), "runtime", build=BuildInfo(asserts=True))
    release = changed(run("beta"), "runtime", build=BuildInfo(asserts=False))
    stale = ResultWarning(code="unequal_builds", message="Stale.")
    other = ResultWarning(code="other", message="Kept.")
    merged = merge([result(checked, warnings=[stale, other]), result(release, warnings=[other])])
    kept, audited = merged.warnings
    assert kept == other
    assert audited.code == "unequal_builds" and "asserts" in audited.message


def test_stored_runs_of_the_same_model_and_board_stand_beside_live_ones():
    renamed = changed(run("beta"), "model", name="old name")
    warnings = [
        ResultWarning(code="c", message="Ours.", model="old name", board="qemu-m3"),
        ResultWarning(code="c", message="Theirs.", model="kws", board="qemu-m3"),
    ]
    stored = result(renamed, run(), broken(), run(model="kws"), run(board="m4"), warnings=warnings)
    both = with_stored(result(run()), [stored])
    assert [run.stored for run in both.runs] == [False, True, True, True]
    assert not both.failed
    text = render(both, "markdown")
    assert "| alpha | beta (stored) | alpha (stored) | broken (stored) |" in text
    assert "Ours." in text and "Theirs." not in text


def test_a_stored_result_with_no_match_is_reported():
    both = with_stored(result(run()), [result(run("beta")), result(run(model="kws"))])
    assert len(both.runs) == 2
    assert [warning.message[:22] for warning in both.warnings] == ["Stored result 2 holds "]


@pytest.mark.parametrize(
    ("samples", "summary"),
    [
        ([7], (7, 0, 0)),
        ([100, 104, 102, 98, 500], (102, 6, 1)),
        ([50_000] * 8 + [50_003, 90_000], (50_000, 3, 1)),
        ([2**60 + 1, 2**60 + 3], (2**60 + 2, 2, 0)),
    ],
)
def test_summaries(samples, summary):
    assert summarise(samples) == summary


def test_the_rank_test_gives_the_p_value_worked_out_by_hand():
    # U = 0 against a mean of 12.5 and a variance of 275/12, so z = 12 / 4.787.
    assert mann_whitney([1, 2, 3, 4, 5], [6, 7, 8, 9, 10]) == pytest.approx(0.01219, abs=1e-5)
    assert mann_whitney([4, 4], [4, 4]) == 1


def test_noise_is_seldom_a_difference_and_a_shift_nearly_always_is():
    generator = random.Random(1)

    def samples(mean):
        return [round(generator.gauss(mean, 50)) for _ in range(10)]

    assert sum(samples_differ(samples(10_000), samples(10_000)) for _ in range(500)) <= 10
    assert sum(samples_differ(samples(10_000), samples(10_150)) for _ in range(500)) >= 490
    assert samples_differ([1000, 1000], [1001, 1001])
    assert samples_differ([1000, 1002, 1005], [2000, 2001, 2007])


def test_a_result_opens_through_gzip_unless_that_is_cut_short(tmp_path):
    path, saved = tmp_path / "result.json.gz", result(run())
    path.write_bytes(gzip.compress(to_json(saved).encode()))
    assert load(path) == saved
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(MicrobenchError, match="is damaged"):
        load(path)
