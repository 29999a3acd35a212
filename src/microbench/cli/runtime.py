from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import microbench
from microbench.cli.options import PATH, verbose_option
from microbench.cli.output import paragraph
from microbench.cli.progress import progress_display
from microbench.support.text import printable

if TYPE_CHECKING:
    from microbench.api.runtimes import RuntimeListing


@click.group("runtime")
def command() -> None:
    """Register builds of tf-micro, ExecuTorch, luci-interpreter and onert-micro."""


@command.command()
@click.argument("adapter")
@click.argument("folders", nargs=-1, type=PATH, metavar="[PATH]...")
@click.option("--prebuilt", metavar="nxp|openmv",
              help="Download this maker's ready-built tf-micro, in place of a PATH.")  # fmt: skip
@click.option("--name", help="A name that tells it from other builds. Default: ADAPTER.")
@click.option("--revision", metavar="TEXT", help="Its version, for a build that has no git.")
@click.option("--toolchain", type=PATH, help="The folder of its own arm-none-eabi-gcc.")
@click.option("--libc", type=click.Choice(["newlib-nano", "newlib"]),
              help="The C library to link it with. Default: newlib-nano.")  # fmt: skip
@click.option("--python", type=PATH,
              help="For executorch: another Python, or a venv, that has its exporter.")  # fmt: skip
@verbose_option
def add(**arguments: Any) -> None:
    """Register the builds found in folders and archives, or a maker's ready-built ones.

    ADAPTER is tf-micro, executorch, luci-interpreter or onert-micro. Name the checkout, and the
    build too if it lies elsewhere: its folder, its archives, or its folder of objects. To register
    one build of several, name only that one.
    """
    with progress_display() as progress:
        listing = microbench.add_runtime(progress=progress, **arguments)
    _show(listing)
    click.echo(f"Saved in {listing.file}", err=True)


@command.command("list")
def list_all() -> None:
    """Show the runtimes, and the boards that each build fits."""
    from microbench.api.runtimes import ready_runtimes, settings_files

    click.echo(paragraph(f"{', '.join(ready_runtimes())} (built in)"))
    click.echo("  ready to use, with nothing to register")
    listings = microbench.list_runtimes()
    for listing in listings:
        _show(listing)
    if not listings:
        click.echo("No runtime is registered. `microbench runtime add --help` says how to add one.")
    click.echo(f"Settings: {printable(settings_files())}")


@command.command()
@click.argument("name")
def remove(name: str) -> None:
    """Forget a runtime. Your own files stay, and a download is deleted."""
    file: Path = microbench.remove_runtime(name)
    click.echo(f"Removed {name} from {file}", err=True)


def _show(listing: "RuntimeListing") -> None:
    is_renamed = listing.adapter != listing.name
    click.echo(paragraph(listing.name + (f" ({listing.adapter})" if is_renamed else "")))
    if listing.problem:
        click.echo(paragraph(listing.problem, "  "))
    for build in listing.builds:
        found = build.properties
        properties = (
            found.core,
            found.float_abi and f"float ABI {found.float_abi}",
            found.kernels and f"{found.kernels} kernels",
            None if found.asserts is None else f"asserts {'on' if found.asserts else 'off'}",
            found.optimisation and f"optimised for {found.optimisation}",
            found.compiler,
            f"revision {build.revision or 'unknown'}",
        )
        click.echo(f"  {build.location}")
        click.echo(paragraph(", ".join(filter(None, properties)), "    "))
        click.echo(paragraph(f"fits {', '.join(build.boards) or 'no known board'}", "    "))
