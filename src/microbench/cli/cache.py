from typing import TYPE_CHECKING

import click

import microbench
from microbench.support.text import printable

if TYPE_CHECKING:
    from microbench.support.cache_upkeep import CacheInfo


@click.group("cache")
def command() -> None:
    """Show or shrink the cache of objects and images."""


@command.command()
def info() -> None:
    """Show where the cache is, and how much it holds."""
    _show(microbench.cache_info())


@command.command()
@click.option("--max-size", metavar="SIZE",
              help="Shrink it to this size, such as 200M. Default: the cache's limit.")  # fmt: skip
def prune(max_size: str | None) -> None:
    """Remove the entries that were used longest ago."""
    _show(microbench.prune_cache(max_size))


@command.command()
def clear() -> None:
    """Remove every entry."""
    _show(microbench.clear_cache())


def _show(found: "CacheInfo") -> None:
    click.echo(printable(str(found.folder)))
    size, limit = (f"{each / 2**20:,.1f} MiB" for each in (found.size, found.limit))
    entries = "1 entry" if found.entries == 1 else f"{found.entries:,} entries"
    click.echo(f"{entries}, {size} of at most {limit}")
