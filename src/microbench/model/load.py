"""Turn the file that a user names into a Model, or say what it is instead."""

import hashlib
import re
from pathlib import Path

from microbench.errors import MicrobenchError, nearest
from microbench.files import BUNDLED_MODELS, PathLike, read_bytes
from microbench.model.flatbuffer import InvalidModelError, read_subgraphs
from microbench.model.graph import Model, ModelFormat
from microbench.text import decode

MAX_FILE_BYTES = 256 << 20

_FORMATS: dict[bytes, ModelFormat] = {b"TFL3": "tflite", b"CIR0": "circle"}
_CONVERT = "convert it to .tflite with tf.lite.TFLiteConverter"
_AGAIN = "download or export it again"


def load_model(source: PathLike | bytes) -> Model:
    """Load a .tflite, a .circle or a C array of one. A bundled model needs only its name."""
    if isinstance(source, bytes):
        return _parse(source, Path("model.circle" if source[4:8] == b"CIR0" else "model.tflite"))
    path = find_model(source)
    if (path / "saved_model.pb").is_file():
        raise MicrobenchError(f"{path} is a TensorFlow SavedModel", _CONVERT)
    return _parse(read_bytes(path, "model", MAX_FILE_BYTES), path)


def _parse(data: bytes, path: Path) -> Model:
    if data[4:8] not in _FORMATS:
        data = _c_array(data) or data
    if data[4:8] not in _FORMATS:
        what, hint = _recognise(data, path.suffix.lower())
        raise MicrobenchError(f"{path} is {what}", hint)
    model_format = _FORMATS[data[4:8]]
    try:
        subgraphs = read_subgraphs(data, model_format)
    except InvalidModelError as problem:
        raise MicrobenchError(f"{path} {problem}", _AGAIN) from None
    # A file name need not be valid UTF-8, but a result must be.
    label = path.name.encode(errors="replace").decode()
    return Model(label, hashlib.sha256(data).hexdigest(), model_format, data, subgraphs)


def find_model(name: PathLike, folder: Path = Path()) -> Path:
    path = folder / name
    if path.exists():
        return path
    bundled = {model.name: model for model in BUNDLED_MODELS.glob("*.tflite")}
    for candidate in (str(name), f"{name}.tflite"):
        if candidate in bundled:
            return bundled[candidate]
    match = nearest(str(name), bundled)
    hint = f"check the path, or use the bundled {match or 'sine.tflite'}"
    raise MicrobenchError(f"There is no model at {path}", hint)


def _c_array(source: bytes) -> bytes | None:
    """The first array of bytes in C source that holds a model."""
    source = decode(source, errors="replace").encode()
    source = re.sub(rb"//[^\n]*|/\*.*?(?:\*/|\Z)", b"", source, flags=re.DOTALL)
    for body in re.finditer(rb"\{([\s0-9a-fA-FxXuU,]+)(?:\}|\Z)", source):
        numbers = re.finditer(rb"0[xX][0-9a-fA-F]+|[0-9]+", body[1])
        try:
            data = bytes(int(number[0], 0) for number in numbers)
        except ValueError:
            continue
        if data[4:8] in _FORMATS:
            return data
    return None


def _recognise(data: bytes, suffix: str) -> tuple[str, str]:
    """What a file that is no model is, and what to do about it."""
    start = data[:1024].removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    is_zip = data.startswith(b"PK\x03\x04")
    if not data:
        return "empty", _AGAIN
    if start.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer, not the model", "run `git lfs pull` in its repository"
    if start.startswith((b"<!doctype html", b"<html")):
        return "an HTML page, not a model", "download the raw file instead of its web page"
    if data.startswith(b"\x89HDF") or (is_zip and b"model.weights.h5" in data):
        return "a Keras model", _CONVERT
    if is_zip and b"data.pkl" in data[:4096]:
        return "a PyTorch file", "convert it to .tflite with LiteRT's PyTorch converter"
    if is_zip or data.startswith(b"\x1f\x8b"):
        return f"a {'zip' if is_zip else 'gzip'} archive", "unpack it and name the model inside"
    if suffix == ".pb" or (data.startswith(b"\x08\x01\x12") and b"serve" in data):
        return "a TensorFlow SavedModel or graph", _CONVERT
    if suffix == ".onnx" or re.match(rb"\x08[\x03-\x10][\x12\x1a\x22\x28\x3a]", data):
        return "an ONNX model", "convert it to .tflite, for example with onnx2tf"
    if suffix in (".c", ".cc", ".cpp", ".h", ".hpp"):
        return "C source with no model array in it", "name the file that holds the model's bytes"
    if len(data) < 8:
        return "truncated", _AGAIN
    return "not a .tflite model, a .circle model or a C array of one", "check the file"
