"""The reference of options is what the table of options and the commands say today."""

import os
from pathlib import Path

from options_page import commands_of, flags_of, options_page

PAGE = Path(__file__).parents[1] / "docs/options.md"


def test_the_page_is_current():
    if os.environ.get("MICROBENCH_TEST_REWRITE"):
        PAGE.write_text(options_page())
    assert PAGE.read_text() == options_page(), "run this test with MICROBENCH_TEST_REWRITE=1"


def test_every_flag_is_listed_and_explained():
    page = PAGE.read_text()
    for name, command in commands_of():
        for flag in flags_of(command):
            assert flag.help, f"{name} {flag.opts[0]} has no help"
            assert not flag.help.startswith(("Default", "Such as")), f"{name} {flag.opts[0]}"
            assert f"| `{flag.opts[0]}" in page
