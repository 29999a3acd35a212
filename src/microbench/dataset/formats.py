"""Tell what a file holds, by its first bytes and then by its name."""

import re
from pathlib import Path
from typing import Literal

from microbench.errors import MicrobenchError
from microbench.support.files import open_binary
from microbench.support.text import decode

Format = Literal["numpy", "image", "audio", "c", "table", "raw"]

HEAD_BYTES = 4096

_SUFFIXES: dict[Format, str] = {
    "numpy": ".npy .npz",
    "image": ".png .jpg .jpeg .bmp .gif .tif .tiff .webp .pgm .ppm",
    "audio": ".wav .flac",
    "c": ".h .c .cc .cpp .hh .hpp .inc",
    "table": ".csv .tsv .txt",
    "raw": ".bin .raw .dat .pcm",
}
BY_SUFFIX = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}

# Each signature is long enough that raw data hardly ever begins with it by chance.
_SIGNATURES: dict[Format, bytes] = {
    "numpy": rb"\x93NUMPY|PK\x03\x04",
    "image": rb"\x89PNG|\xff\xd8\xff[\xdb\xe0-\xef\xfe]|BM.{4}\0{4}|GIF8[79]a|RIFF.{4}WEBP"
    rb"|II\*\0|MM\0\*|P[56]\s+(#.*\n)?\d+\s+\d+\s",
    "audio": rb"RI?F(F|64).{4}WAVE|fLaC",
}

_AS_TABLE, _AS_ARRAY = "save it as CSV", "save its arrays with numpy.save"
_UNPACK = "unpack it, and give the file or folder from inside"
# These formats are known but not read. Each row has a name, a signature, suffixes and a hint.
_OTHERS = (
    ("a spreadsheet", rb"\xd0\xcf\x11\xe0", ".xls .xlsx .xlsm .ods .numbers", _AS_TABLE),
    ("a Parquet or Arrow file", rb"PAR1|ARROW1", ".parquet .feather .arrow", _AS_TABLE),
    ("an HDF5 or MATLAB file", rb"\x89HDF|MATLAB \d", ".h5 .hdf5 .mat", _AS_ARRAY),
    ("a pickle or tensor file", rb"\x80[\x04\x05]\x95.{4}\0{4}",
     ".pkl .pickle .pt .pth .tfrecord .safetensors", _AS_ARRAY),
    ("JSON, CBOR or XML", rb"<\?xml", ".json .jsonl .cbor .xml", _AS_TABLE),
    ("an archive", rb"\x1f\x8b\x08[\0-\x1f]|BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|\x28\xb5\x2f\xfd",
     ".gz .bz2 .xz .7z .zst .tar .tgz .rar", _UNPACK),
    ("compressed audio or video", rb"OggS|ID3[\x02-\x04]\0|.{4}ftyp|RIFF.{4}AVI |FORM.{4}AIF",
     ".mp3 .ogg .m4a .mp4 .avi .heic .aiff", "convert it to WAV or PNG"),
    ("a PDF", rb"%PDF-", ".pdf", _AS_TABLE),
    ("a model", rb".{4}(TFL3|CIR0)", ".tflite .circle", "give the model's data"),
)  # fmt: skip

_BYTE_ORDER_MARKS = (b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")
_C_ARRAY = re.compile(r"\]\s*=\s*\{|^\s*#\s*(include|pragma|ifndef|define)\b", re.MULTILINE)


def format_of(path: Path, what: str, is_type_stated: bool = False) -> Format:
    """Return the file's format, or raise an error that names a format which is not read."""
    with open_binary(path, what) as file:
        head = file.read(HEAD_BYTES)
    if not head:
        raise MicrobenchError(f"{path} is empty", f"check that it is the {what}")
    suffix = path.suffix.lower()
    named = BY_SUFFIX.get(suffix)
    for other, signature, suffixes, hint in _OTHERS:
        if re.match(signature, head, re.DOTALL) or suffix in suffixes.split():
            raise MicrobenchError(f"{path} is {other}, which is not read as {what}", hint)
    for name, signature in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return name
    if named and named != "raw":
        return named
    text = _as_text(head)
    if text is None or (named == "raw" and is_type_stated):
        return "raw"
    return "c" if _C_ARRAY.search(text) else "table"


def _as_text(head: bytes) -> str | None:
    """Return the bytes as text if they have lines or numbers, and otherwise None.

    Being printable is not enough, since raw samples can be so by chance.
    """
    if b"\0" in head and not head.startswith(_BYTE_ORDER_MARKS):
        return None  # small 16-bit samples would pass for UTF-16
    text = decode(head, "replace")
    if not re.sub(r"[\t\r\n]", "", text).isprintable():
        return None
    is_mostly_ascii = 2 * len(text.encode("ascii", "ignore")) > len(text)
    has_lines = re.search(r"\w.*[\r\n]", text) and is_mostly_ascii and len(text) > 4
    has_numbers = re.search(r"\d[,;\t ]+[-+]?\d", text) and not re.search(r"[^-+\d.eE,;\t ]", text)
    return text if has_lines or has_numbers or _C_ARRAY.search(text) else None
