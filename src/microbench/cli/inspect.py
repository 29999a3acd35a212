from typing import TYPE_CHECKING, Any

import click

import microbench
from microbench.cli.options import table_options
from microbench.cli.output import paragraph, plain_table
from microbench.running.option_table import ModelKeywords
from microbench.support.text import printable

if TYPE_CHECKING:
    from microbench.api.inspect import Inspection


@click.command("inspect")
@click.argument("model")
@click.option("--format", "output_format", type=click.Choice(["table", "json"]), default="table",
              help="The form of the report. Default: table.")  # fmt: skip
@table_options(ModelKeywords)
def command(model: str, output_format: str, **keywords: Any) -> None:
    """Show a model's operators, memory and known trouble."""
    found = microbench.inspect(model, **keywords)
    if output_format == "json":
        from microbench.results.store import to_json

        click.echo(to_json(found), nl=False)
        return
    click.echo(paragraph(f"{found.name}: {found.format}, {found.size:,} bytes"))
    if set(found.signatures) - {found.signature}:
        shown = f"This is {found.signature or 'its first graph'}; --signature chooses another."
        click.echo(paragraph(f"Signatures: {', '.join(found.signatures)}. {shown}"))
    for role, tensors in (("Input", found.inputs), ("Output", found.outputs)):
        for number, tensor in enumerate(tensors):
            sizes = ",".join(map(str, tensor.shape))
            scale = (
                f", scale {tensor.scale:.6g}, zero point {tensor.zero_point}"
                if tensor.scale
                else ""
            )
            click.echo(
                paragraph(f"{role} {number}: {tensor.dtype}[{sizes}]{scale} ({tensor.name})")
            )
    click.echo(f"\n{_operator_table(found)}\n")
    click.echo(f"{_kind_table(found)}\n")
    click.echo(f"{len(found.operators):,} operators, {found.macs:,} MACs")
    click.echo(
        f"Least activation memory: {found.activation_bytes:,} bytes, with no in-place operators"
    )
    click.echo(paragraph(_host_verdict(found)))
    for name, refusal in found.refusals.items():
        if refusal:
            click.echo(paragraph(f"{name}: {refusal}"))
    if untried := [name for name, refusal in found.refusals.items() if not refusal]:
        click.echo(
            paragraph(
                f"inspect does not run {', '.join(untried)}. A runtime that has these operators "
                "may still refuse their types, or get them wrong. `microbench compare` finds out."
            )
        )
    for trouble in found.trouble:
        click.echo(f"\n{paragraph(f'Trouble: {trouble.problem}')}\n{paragraph(trouble.cure, '  ')}")


def _operator_table(found: "Inspection") -> str:
    from tabulate import tabulate

    from microbench.results.metrics import operator_label

    rows = [
        (
            operator_label(each.subgraph, each.index, printable(each.op)[:20]),
            # A third input is most often a bias, which is not worth a line.
            "\n".join(each.inputs[:2]) + ("\n..." if len(each.inputs) > 3 else ""),
            "\n".join(each.outputs),
            f"{each.macs:,}" if each.macs else "-",
            f"{each.live_bytes:,}",
        )
        for each in found.operators
    ]
    headers = ("Operator", "Inputs", "Outputs", "MACs", "Live")
    alignment = ("left", "left", "left", "right", "right") if rows else None
    return tabulate(rows, headers, colalign=alignment, disable_numparse=bool(rows))


def _kind_table(found: "Inspection") -> str:
    rows = [(each.op, str(each.count), each.resolver_call or "none") for each in found.kinds]
    return plain_table(rows, ("Distinct operator", "Uses", "In tf-micro's resolver"), right=(1,))


def _host_verdict(found: "Inspection") -> str:
    verdict = found.tf_micro_on_host
    if verdict is None and found.format == "tflite":
        return "To have inspect try tf-micro on this computer, run: pip install tflite-micro"
    if verdict is None:
        return "tf-micro does not read this format."
    if not verdict.runs:
        return f"tf-micro, on the host: refuses it ({verdict.reason})"
    size = verdict.activation_bytes
    return "tf-micro, on the host: runs it" + (
        f", with {size:,} bytes of activations" if size else ""
    )
