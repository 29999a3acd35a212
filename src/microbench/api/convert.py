"""microbench.convert"""

from pathlib import Path

from microbench.model.circle import as_circle
from microbench.model.load import find_model, load_model
from microbench.support.files import PathLike, write_atomically
from microbench.support.outputs import check_writable


def convert(model: PathLike | bytes, output: PathLike) -> None:
    """Write a model in the circle format that luci-interpreter and onert-micro read."""
    loaded, path = load_model(model), Path(output)
    check_writable(path, () if isinstance(model, bytes) else [find_model(model)], "circle")
    write_atomically(path, as_circle(loaded))
