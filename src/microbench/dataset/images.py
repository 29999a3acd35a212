"""An image as one sample."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from microbench.dataset.reading import ReadLog, Request, SampleBlock, axes_of
from microbench.errors import MicrobenchError
from microbench.model.graph import Tensor
from microbench.support.files import name_of

# Pillow would hand some other formats to outside programs.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_COLOURS = {"1": "grey", "L": "grey", "I;16": "16-bit grey", "I": "16-bit grey", "P": "palette"}


class _Layout(NamedTuple):
    width: int
    height: int
    channels: int
    has_channels_first: bool = False


def read_image(path: Path, request: Request, account: ReadLog) -> Iterator[SampleBlock]:
    image, file_format = _decoded(path)
    layout = _layout(request.only_tensor(path), image)
    size = f"{image.width}x{image.height}"
    if layout is None:
        raise MicrobenchError(
            f"{path} is an image of {size}, but {request.wanted}",
            "give images with that many values, or arrays in that shape",
        )
    had, mode = _COLOURS.get(image.mode, image.mode), _MODES[layout.channels]
    wanted = _COLOURS.get(mode, mode)
    account.say(f"{had} {file_format}" + (f" made {wanted}" if had != wanted else ""))
    if mode != "RGBA" and _is_partly_transparent(image):
        account.doubt(
            "transparency",
            f"The transparency of images such as {name_of(path)} was dropped, so black strokes on "
            "a clear background are all black. Save them on the background that the model knows.",
        )
    if had == "16-bit grey":  # Pillow's own conversion would cut off all above 255
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    image, target = image.convert(mode), (layout.width, layout.height)
    if image.size != target:
        if request.resize is None:
            raise MicrobenchError(
                f"{path} is {size}, but {request.wanted}, which is {layout.width}x{layout.height}",
                "give --resize stretch, or --resize crop to keep the proportions",
            )
        resize = Image.Image.resize if request.resize == "stretch" else ImageOps.fit
        image = resize(image, target, Image.Resampling.BILINEAR)
        how = "stretched" if request.resize == "stretch" else "cropped at the centre and scaled"
        account.say(f"{how} to {layout.width}x{layout.height}")
    pixels = np.atleast_3d(np.asarray(image))
    if layout.has_channels_first:
        account.say("channels first")
        pixels = pixels.transpose(2, 0, 1)
    yield SampleBlock((pixels.reshape(1, -1),), "pixels")


def _decoded(path: Path) -> tuple[Image.Image, str | None]:
    """Turned upright, as a viewer shows it."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as image:
            return ImageOps.exif_transpose(image), image.format
    except Image.DecompressionBombError:
        raise MicrobenchError(f"{path} has too many pixels", "scale it down") from None
    except (OSError, ValueError, SyntaxError):
        raise MicrobenchError(f"{path} is not a whole image", "save or copy it again") from None


def _is_partly_transparent(image: Image.Image) -> bool:
    if not image.has_transparency_data:
        return False
    return bool(np.asarray(image.convert("RGBA").getchannel("A")).min() < 255)


def _layout(tensor: Tensor, image: Image.Image) -> _Layout | None:
    match axes_of(tensor.shape):
        case (height, width):
            return _Layout(width, height, 1)
        case (3, image.height, image.width):  # however narrow it is
            return _Layout(*image.size, 3, has_channels_first=True)
        case (height, width, channels) if channels in _MODES:
            return _Layout(width, height, channels)
        case (channels, height, width) if channels in _MODES:
            return _Layout(width, height, channels, has_channels_first=True)
        case (elements,):  # a flat tensor has no size of its own to resize to
            channels, rest = divmod(elements, image.width * image.height)
            return _Layout(*image.size, channels) if channels in _MODES and not rest else None
    return None
