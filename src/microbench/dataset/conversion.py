"""Converting a file's numbers to one tensor's type, and reporting what that did to them."""

import math
from collections.abc import Callable

import numpy as np

from microbench.dataset.reading import Meaning, ReadLog, Request
from microbench.dataset.scaling import PIXELS, USUAL_FOR_PIXELS, in_words, scaled
from microbench.errors import MicrobenchError
from microbench.model.graph import Array, Tensor
from microbench.model.quantization import Span, is_quantized, real_span, steps_of, stored_span

_MOST_CLIPPED = 0.05
"""The share of clipped values up to which whole numbers may still be real values."""
_NORMALLY_CLIPPED = 0.01
"""The share of clipped values above which the user is asked to check the data's scaling."""
_LEAST_USED = 0.5
"""The least share of a tensor's range that is used by the data that it was calibrated for."""
_SUSPICIOUSLY_NARROW = 0.02
"""Inputs that span less than this share of the tensor's real range are probably scaled wrongly."""
_FAR_BEYOND = 4
"""Numbers that span this many times the tensor's real range cannot be real values."""

Locate = Callable[[int], str]
"""A function that says, for a message, where a sample of the block is in the user's data."""


class Conversion:
    """A converter of numbers to one tensor's type, which tracks their range and any clipping."""

    def __init__(self, tensor: Tensor, request: Request, log: ReadLog, is_stored: bool) -> None:
        """Prepare to convert. `is_stored` says that the numbers are already quantized."""
        self._tensor, self._request, self._log = tensor, request, log
        self._is_stored = is_stored or request.stated_type == tensor.dtype
        self._low, self._high = math.inf, -math.inf
        self._quantized = self._clipped = 0
        self._first_clipped = ""
        self._could_be_stored = request.stated_type is None and request.span is None
        self._is_text = False

    def convert(self, rows: Array, meaning: Meaning, locate: Locate) -> Array:
        tensor, span = self._tensor, self._request.span
        is_scaled = meaning in ("pixels", "audio") or span is not None
        if is_scaled and meaning not in ("pixels", "audio"):
            outside, hint = (rows < PIXELS[0]) | (rows > PIXELS[1]), "leave out --input-range"
            self._refuse_any(outside, rows, locate, "is not a pixel value from 0 to 255", hint)
        if is_scaled:
            rows = scaled(rows, meaning, tensor, self._request, self._log)
        if rows.dtype.kind == "c" and np.dtype(tensor.dtype).kind != "c":
            raise MicrobenchError(f"{locate(0)} is complex", f"give real numbers for {tensor}")
        is_own_type = meaning == "typed" and rows.dtype == tensor.dtype
        is_stored = self._is_stored or (is_own_type and self._request.stated_type is None)
        if (finite := rows.real[np.isfinite(rows)]).size:
            self._low = min(self._low, float(finite.min()))
            self._high = max(self._high, float(finite.max()))
        if is_quantized(tensor) and (is_scaled or not is_stored):
            self._is_text |= meaning == "text"
            whole = (rows == np.rint(rows)).all() if meaning == "text" else rows.dtype.kind != "f"
            self._could_be_stored &= bool(whole) and not is_scaled
            return self._quantize(rows, locate)
        return rows if is_own_type else self._cast(rows, locate)

    def _quantize(self, rows: Array, locate: Locate) -> Array:
        self._refuse_any(np.isnan(rows), rows, locate, "cannot be quantized", "give it a value")
        steps, (least, most) = steps_of(rows, self._tensor), stored_span(self._tensor)
        # The very end of the calibrated range can round to one step beyond it.
        is_clipped = (steps < least - 1) | (steps > most + 1)
        if not self._clipped and is_clipped.any():
            self._first_clipped = locate(int(is_clipped.any(axis=1).argmax()))
        self._quantized += steps.size
        self._clipped += int(is_clipped.sum())
        return np.asarray(np.clip(steps, least, most), self._tensor.dtype)

    def _cast(self, rows: Array, locate: Locate) -> Array:
        dtype = np.dtype(self._tensor.dtype)
        with np.errstate(invalid="ignore", over="ignore"):
            cast = rows.astype(dtype)
        is_lost = np.isinf(cast) & np.isfinite(rows) if dtype.kind in "fc" else cast != rows
        hint = f"give values that {dtype} can hold"
        self._refuse_any(is_lost, rows, locate, f"is not a valid {dtype}", hint)
        return cast

    def _refuse_any(self, bad: Array, rows: Array, locate: Locate, why: str, hint: str) -> None:
        if bad.any():
            sample, element = np.unravel_index(bad.argmax(), bad.shape)
            found = f"{locate(int(sample))} holds {rows[sample, element]:g}, which {why}"
            raise MicrobenchError(f"{found}, and {self._request.wanted}", hint)

    def must_be_read_as_stored(self, source: str) -> bool:
        """Return whether the numbers, which were converted as real values, are already quantized.

        Call it after the last block. Where both readings are plausible, it warns or raises an
        error.
        """
        tensor, option = self._tensor, f"{self._request.option}-type"
        if not (self._quantized and self._could_be_stored):
            return False
        stored, real = stored_span(tensor), real_span(tensor)
        if self._low < stored[0] or self._high > stored[1] or stored == real:
            return False
        suits_real = self._clipped <= _MOST_CLIPPED * self._quantized and self._uses_much_of(real)
        suits_stored = self._uses_much_of(stored) or self._low < 0 <= real[0]
        is_far_from_real = self._high - self._low > _FAR_BEYOND * (real[1] - real[0])
        if suits_stored and is_far_from_real:
            return True
        if self._is_text and suits_real and not suits_stored:
            return False
        doubt = (
            f"{source} holds whole numbers from {self._low:g} to {self._high:g}, which may be real "
            f"values or already quantized: the model's {tensor} stands for {in_words(real)}"
        )
        choice = f"give {option} float32 for real values, or {option} {tensor.dtype}"
        if self._is_text and suits_real == suits_stored:
            raise MicrobenchError(doubt, choice)
        # An array of integers is never refused, since released programs pass quantized ones.
        taken = f"They were taken as quantized; to be sure, {choice}."
        self._log.doubt("whole numbers", f"{doubt}. {taken}")
        return True

    def _uses_much_of(self, span: Span) -> bool:
        return self._high - self._low >= _LEAST_USED * (span[1] - span[0])

    def describe(self) -> None:
        """Log how the numbers were converted, and warn if their scaling looks wrong."""
        tensor, log = self._tensor, self._log
        may_be_pixels = self._request.role == "input" and self._low >= 0 and 1 < self._high <= 255
        if may_be_pixels and not log.usual_ranges:
            log.usual_ranges = USUAL_FOR_PIXELS
        seen = self._low, self._high
        values = f"values from {in_words(seen)}" if self._low <= self._high else "values"
        if self._low <= self._high and in_words(seen) not in log.value_ranges:
            log.value_ranges += (in_words(seen),)
        if not self._quantized or tensor.quantization is None:
            log.is_for_one_type |= is_quantized(tensor)
            as_what = "already quantized to" if is_quantized(tensor) else "as"
            log.say(f"{values}, {as_what} {tensor.dtype}")
            return
        scales, zeros = tensor.quantization.scales, tensor.quantization.zero_points or (0,)
        how = f"scale {scales[0]:.6g} and zero point {zeros[0]}"
        how = how if len(scales) == 1 else "a scale for each channel"
        clipped = f"{self._clipped:,}" if self._clipped else "none"
        log.say(f"{values}, quantized to {tensor.dtype} with {how}, {clipped} clipped")
        self._doubt_scaling(values, may_be_pixels)

    def _doubt_scaling(self, values: str, may_be_pixels: bool) -> None:
        """Warn if the numbers overflow the quantized tensor's range, or use hardly any of it."""
        role, advice = self._request.role, "Check that they are scaled as in training"
        least, most = span = real_span(self._tensor)
        in_range = f"the {role}'s range of {in_words(span)}"
        if self._clipped > _NORMALLY_CLIPPED * self._quantized:
            found = f"{self._clipped:,} of {self._quantized:,} values lie outside {in_range}"
            found += f" and were clipped, the first in {self._first_clipped}"
            if_pixels = ", or give --input-range if they are pixels" if may_be_pixels else ""
            self._log.doubt("clipped", f"{found}. {advice}{if_pixels}.")
        if role == "input" and 0 < self._high - self._low < _SUSPICIOUSLY_NARROW * (most - least):
            found = f"The {values} use under {_SUSPICIOUSLY_NARROW:.0%} of {in_range}"
            self._log.doubt("narrow", f"{found}. {advice}.")
