"""The manual's links lead somewhere, and its commands are ones that microbench accepts."""

import re
import shlex
from pathlib import Path

import click
import pytest

from microbench.cli.commands import group

ROOT = Path(__file__).parents[1]
PAGES = sorted(
    page
    for pattern in ("*.md", "docs/*.md", "models/*.md", "results/README.md", "examples/*/*.md")
    for page in ROOT.glob(pattern)
)
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def prose_of(page):
    return FENCED.sub("", page.read_text())


def anchors_of(page):
    prose = prose_of(page)
    titles = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    named = re.findall(r'<a (?:id|name)="(.*?)"', prose)
    return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles] + named


def broken_links(page):
    links = re.findall(r'(?:\]\(|<img src=")(?!https?:)([^)"]*)', prose_of(page))
    for link in sorted(set(links)):
        target, _, anchor = link.partition("#")
        path = page.parent / target if target else page
        if not path.exists() or (anchor and anchor not in anchors_of(path)):
            yield link


def commands_of(page):
    """The arguments of each command in a block of shell, or in a line of text."""
    lines = re.findall(r"`(microbench [^`]*)`", prose_of(page))
    for language, block in FENCED.findall(page.read_text()):
        if language in ("", "sh"):
            start = r"^\s*(?:\w+=\S+ )*(microbench [^|'\n]*(?:'.*'.*)?)"
            lines += re.findall(start, block.replace("\\\n", ""), re.MULTILINE)
    return [shlex.split(line, comments=True)[1:] for line in lines]


def parse(arguments):
    command = group
    while isinstance(command, click.Group):
        name, command, arguments = command.resolve_command(click.Context(command), arguments)
    command.make_context(name, arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    assert list(broken_links(page)) == []


def test_the_pages_that_the_product_names_exist():
    folders = (ROOT / name for name in ("src", "firmware", "examples", "benchmarks"))
    files = [ROOT / "action.yml", *(file for folder in folders for file in folder.rglob("*.*"))]
    texts = (file.read_bytes() for file in files if file.is_file() and file.suffix != ".pyc")
    named = {name.decode() for text in texts for name in re.findall(rb"docs/[\w-]+\.md", text)}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_every_command_parses():
    commands = [(page, arguments) for page in PAGES for arguments in commands_of(page)]
    assert len(commands) > 30
    refused = []
    for page, arguments in commands:
        try:
            parse(arguments)
        except click.UsageError as error:
            refused.append(f"{page.name}: {shlex.join(arguments)}: {error.format_message()}")
    assert refused == []


def test_mistakes_in_a_page_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A title\n[a](#a-title) [b](page.md#other) [c](gone.md) `microbench runtime move`\n"
        "```\n# other\nmicrobench compare sine.tflite \\\n  --max-rom 1K  # why\n```\n"
    )
    assert list(broken_links(page)) == ["gone.md", "page.md#other"]
    for arguments, mistake in zip(commands_of(page), ("move", "--max-rom"), strict=True):
        with pytest.raises(click.UsageError, match=mistake):
            parse(arguments)
