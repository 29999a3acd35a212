"""The cache mends damage, stays within its limit, and removes only what is its own."""

import os

import pytest

import microbench
from microbench.support import cache, cache_upkeep


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MICROBENCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-1] + b"\xfe"])
def test_damaged_entries_are_made_again(compare, folder, damage):
    arguments = ("sine", "--runtime", "baseline")
    clean = compare(*arguments)
    for path in folder.iterdir():
        if path.suffix != ".seal":
            path.write_bytes(damage(path.read_bytes()))
    assert compare(*arguments) == clean


def aged(number, age):
    path = cache.content(".blob", bytes([number]) * 10_000)
    for each in path.parent.glob(f"{path.stem}*"):
        os.utime(each, (path.stat().st_mtime - age,) * 2)
    return path


def test_pruning_removes_what_was_used_longest_ago(cli, folder):
    oldest, used_again, newest = aged(1, 3000), aged(2, 2000), aged(3, 1000)
    assert cache.is_sound(used_again)
    (folder / "notes.txt").write_text("mine")
    assert "3 entries" in cli("cache", "info").stdout
    assert "1 entry," in cli("cache", "prune", "--max-size", "15K").stdout
    assert [path.exists() for path in (oldest, used_again, newest)] == [False, True, False]
    assert "0 entries" in cli("cache", "clear").stdout
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]


def test_measuring_keeps_it_within_its_limit_but_spares_what_is_in_use(folder, monkeypatch):
    old = aged(1, 3000)
    monkeypatch.setenv("MICROBENCH_CACHE_LIMIT", "5K")
    assert not microbench.compare("sine").failed
    assert not old.exists()
    assert cache_upkeep.info().entries > 10
