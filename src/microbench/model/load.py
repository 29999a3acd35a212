"""Turn the file that a user names into a Model, or say what it is instead."""

import contextlib
import hashlib
import re
from dataclasses import replace
from pathlib import Path

from ai_edge_litert import schema_py_generated as schema

from microbench.errors import MicrobenchError, nearest, unknown_name
from microbench.model.c_source import arrays_in, by_name
from microbench.model.flatbuffer import (
    DAMAGE,
    GET_IT_AGAIN,
    TFLITE_VERSION,
    InvalidModelError,
    read_subgraphs,
)
from microbench.model.graph import Model
from microbench.support.files import (
    BUNDLED_MODELS,
    MODEL_IDENTIFIERS,
    ModelFormat,
    PathLike,
    file_and_array,
    name_of,
    read_bytes,
)
from microbench.support.text import decode

MAX_FILE_BYTES = 256 << 20

_CONVERT = "convert it to .tflite, as step 3 of docs/walkthrough.md explains"


def load_model(source: PathLike | bytes) -> Model:
    """Load a .tflite, a .circle or a C array of one. A bundled model needs only its name."""
    if isinstance(source, bytes):
        return _parse(source, Path("model.circle" if source[4:8] == b"CIR0" else "model.tflite"))
    path, array = file_and_array(find_model(source))
    if (path / "saved_model.pb").is_file():
        raise MicrobenchError(f"{path} is a TensorFlow SavedModel", _CONVERT)
    return replace(_parse(read_bytes(path, "model", MAX_FILE_BYTES), path, array), file=path)


def _parse(data: bytes, path: Path, array: str | None = None) -> Model:
    if array is not None or _format_of(data) is None:
        data = _from_c_source(data, path, array)
    model_format = _format_of(data)
    if model_format is None:
        what, hint = _recognise(data, path.suffix.lower())
        raise MicrobenchError(f"{path} is {what}", hint)
    try:
        subgraphs = read_subgraphs(data, model_format)
    except InvalidModelError as problem:
        raise MicrobenchError(f"{path} {problem}", problem.cure) from None
    label = name_of(path) + (f":{array}" if array else "")
    return Model(label, hashlib.sha256(data).hexdigest(), model_format, data, subgraphs)


def _format_of(data: bytes) -> ModelFormat | None:
    if data[4:8] in MODEL_IDENTIFIERS:
        return MODEL_IDENTIFIERS[data[4:8]]
    # tf-micro never looks at the identifier, and some tools leave it out.
    with contextlib.suppress(*DAMAGE):
        root = schema.Model.GetRootAs(data, 0)
        if root.Version() == TFLITE_VERSION and root.SubgraphsLength() and root.BuffersLength():
            return "tflite"
    return None


def find_model(name: PathLike, folder: Path = Path()) -> Path:
    """Return the path of a model in the folder, or else of the bundled model of that name."""
    path = folder / name
    if file_and_array(path)[0].exists():
        return path
    bundled = {model.name: model for model in BUNDLED_MODELS.glob("*.tflite")}
    for candidate in (str(name), f"{name}.tflite"):
        if candidate in bundled:
            return bundled[candidate]
    match = nearest(str(name), bundled)
    hint = f"check the path, or use the bundled {match or 'sine.tflite'}"
    raise MicrobenchError(f"There is no model at {path}", hint)


def _from_c_source(data: bytes, path: Path, chosen: str | None) -> bytes:
    """Return the bytes of the C array that holds a model, or the data unchanged if none does."""
    arrays = {each: each.as_bytes() for each in arrays_in(decode(data, errors="replace"))}
    models = by_name(each for each, contents in arrays.items() if _format_of(contents))
    if not models:
        return data
    if chosen is not None and chosen not in models:
        raise unknown_name(f"model array in {path}", chosen, models)
    if chosen is None and len({arrays[each] for each in models.values()}) > 1:
        raise MicrobenchError(
            f"{path} holds {len(models)} models ({', '.join(models)})",
            f"choose one, as in {path}:{next(iter(models))}",
        )
    array = models[chosen or next(iter(models))]
    array.check_decided(path)
    return arrays[array]


def _recognise(data: bytes, suffix: str) -> tuple[str, str]:
    """Return what a file is, given that it is not a model, and a hint on what to do with it."""
    start = data[:1024].removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    is_zip = data.startswith(b"PK\x03\x04")
    if not data:
        return "empty", GET_IT_AGAIN
    if start.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer, not the model", "run `git lfs pull` in its repository"
    if start.startswith((b"<!doctype html", b"<html")):
        return "an HTML page, not a model", "download the raw file instead of its web page"
    if data.startswith(b"\x89HDF") or (is_zip and b"model.weights.h5" in data):
        return "a Keras model", _CONVERT
    if is_zip and b"data.pkl" in data[:4096]:
        return "a PyTorch file", _CONVERT
    if is_zip or data.startswith(b"\x1f\x8b"):
        return f"a {'zip' if is_zip else 'gzip'} archive", "unpack it and name the model inside"
    if suffix == ".pb" or (data.startswith(b"\x08\x01\x12") and b"serve" in data):
        return "a TensorFlow SavedModel or graph", _CONVERT
    if suffix == ".onnx" or re.match(rb"\x08[\x03-\x10][\x12\x1a\x22\x28\x3a]", data):
        return "an ONNX model", _CONVERT
    text = decode(data[: 1 << 20], errors="replace")
    if re.match(r"\s*0{7,8}:? +([0-9a-f]{2}){1,2} ", text):
        return (
            "a hex dump, not a C array",
            "name the file that was dumped, or dump it with `xxd -i`",
        )
    if included := re.search(
        r'(?i)\bincbin\w*\s*\(?[^"\n]*?\\?"([^"\\\n]+)\\?"\s*[),\\\n]',
        re.sub(r"#\s*include.*", "", text),
    ):
        return f"source that only includes {included[1]}", "name that file instead"
    if re.search(r"\w*(trained_model|tflite_learn_\w+)_(init|invoke)\b|\btensor_data0\b", text):
        return (
            "a model compiled to C++, as by Edge Impulse's EON, with no flatbuffer in it",
            "export the .tflite instead, or deploy with that compiler turned off",
        )
    if suffix in (".c", ".cc", ".cpp", ".h", ".hpp"):
        return "C source with no model array in it", "name the file that holds the model's bytes"
    if len(data) < 8:
        return "truncated", GET_IT_AGAIN
    return "not a .tflite model, a .circle model or a C array of one", "check the file"
