"""A pipe's contents as a file, since data is read more than once and a pipe gives it only once."""

import shutil
import tempfile
import weakref
from pathlib import Path

from microbench.dataset.store import BLOCK_BYTES
from microbench.errors import MicrobenchError
from microbench.support.files import open_binary

_MOST_BYTES = 1 << 30


def copy_of_pipe(pipe: Path, owner: object) -> Path:
    """A temporary file of the same name, which lasts as long as its owner."""
    copy = Path(tempfile.mkdtemp(prefix="microbench-pipe-"), pipe.name)
    weakref.finalize(owner, shutil.rmtree, copy.parent, ignore_errors=True)
    with open_binary(pipe, "data") as source, copy.open("wb") as file:
        while file.write(source.read(BLOCK_BYTES)):
            if file.tell() > _MOST_BYTES:
                raise MicrobenchError(f"{pipe} gives more than the limit of 1 GiB", "give a file")
    return copy
