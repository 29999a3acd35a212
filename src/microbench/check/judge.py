"""Judge a runtime's inferences, one after another, by the tensors that it shows."""

import math
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from microbench.check import tolerances
from microbench.check.bounds import (
    Bounds,
    Miss,
    Tolerance,
    defined_distances,
    magnitudes,
    short_number,
)
from microbench.check.causes import overflow, stale_shape
from microbench.check.evidence import (
    Evidence,
    Finding,
    Mismatch,
    MismatchKind,
    RoundingBias,
    Variation,
    first_miss,
)
from microbench.check.follower import Floor, Followed, Follower, least_allowed
from microbench.check.pieces import Piece
from microbench.check.reference import Evaluator, Reference, Walk, outputs_of
from microbench.check.undefined import UndefinedElements, spoilt_output
from microbench.model import facts
from microbench.model.graph import NUMPY_TYPES, Array, Tensors

_NO_NUMBERS = "no test input gave a finite result of the shape that the file states"
_IGNORES_VALUES = ("SHAPE", "RANK", "ZEROS_LIKE")
_BETWEEN_IMAGES = 2.0**-16
"""The relative difference allowed between the floats of the plain and the traced image.

A compiler may fuse a multiplication and an addition in only one of them.
"""


class Judge:
    """The check of all the inferences that a device makes between two resets.

    For each inference, call `predict` before the device runs it, and `assess` afterwards. At the
    end, `evidence` says what they prove together.
    """

    def __init__(
        self, reference: Reference, tolerance: Tolerance | None, clears_state: bool
    ) -> None:
        self._reference, self._model, self._tolerance = reference, reference.model, tolerance
        self._slots = facts.output_slots(self._model)
        self._predictor = Evaluator(reference, clears_state)
        self._undefined = UndefinedElements(reference, clears_state)
        self._by_operator = Follower(reference, clears_state)
        self._end_to_end = Follower(reference, clears_state)
        self._varying = self._tensors_that_follow_the_inputs()
        self._needed = self._tensors_that_are_needed()
        self._inputs: Tensors = ()
        self._predicted = Walk({})

        self._checked: set[Piece] = set()
        self._judged: set[Piece] = set()
        self._hidden: set[Piece] = set()
        self._refusals: dict[Piece, str] = {}
        self._variations: dict[int, Variation] = defaultdict(Variation)
        self._varied: set[int] = set()
        self._biases: dict[tuple[Piece, int], RoundingBias] = {}
        self._distinct_outputs: set[int] = set()
        self._widest = [0.0] * len(self._model.outputs)
        self._had_expected = False
        self._overruled: Mismatch | None = None
        self._from_unwritten: int | None = None

    def predict(self, inputs: Tensors) -> list[int]:
        """Begin an inference, and return the expected checksum of each operator output, by slot."""
        self._inputs, self._predicted = inputs, self._predictor.walk(inputs)
        values = (self._predicted.values.get(tensor) for tensor in self._slots)
        return [0 if value is None else zlib.crc32(value.tobytes()) for value in values]

    def answer(self, inputs: Tensors) -> Tensors | None:
        """Return the reference's outputs for an inference that is not judged."""
        return self._undefined.outputs(self._predictor.walk(inputs))

    def assess(
        self, captures: Mapping[int, bytes], outputs: Tensors, expected: Tensors | None
    ) -> Finding:
        """End the inference, and return what was found in the device's tensors and outputs.

        `captures` holds the operators' outputs by slot. One that had the predicted checksum is
        empty.
        """
        model = self._model
        returned = dict(zip(model.main.outputs, outputs, strict=True))
        # An output with no reference is judged by --expected alone, so its capture is not used.
        unreferenced = {t: v for t, v in returned.items() if t not in self._predicted.values}
        shown = returned | dict(self._captured(captures)) | unreferenced
        followed = self._by_operator.follow(self._inputs, shown, self._predicted)
        by_us = self._first_wrong(followed, shown) or self._unchained(followed.walk, outputs)
        by_us = by_us and self._with_causes(by_us)
        self._refusals = followed.walk.refusals | self._refusals
        self._had_expected |= expected is not None
        if len(self._distinct_outputs) < 2:
            self._distinct_outputs.add(zlib.crc32(b"".join(each.tobytes() for each in outputs)))

        if misshapen := self._misshapen_output():  # no tolerance can excuse a wrong size
            return Finding(misshapen, None, ())

        undefined = [followed.undefined.get(tensor) for tensor in model.main.outputs]
        if self._from_unwritten is None:
            self._from_unwritten = spoilt_output(self._reference, followed.undefined)

        def where_defined(bounds: Iterable[Bounds]) -> tuple[Bounds, ...]:
            return tuple(map(Bounds.except_for, bounds, undefined))

        wanted = expected or outputs_of(model, self._predicted)
        accepted = where_defined(
            self._between_images(followed, *pair)
            for pair in zip(model.main.outputs, outputs, strict=True)
        )
        if wanted is None:
            return Finding(by_us, None, accepted)
        gaps = map(defined_distances, outputs, wanted, undefined)
        max_error = max(float(each.max(initial=0)) for each in gaps)
        if self._tolerance:
            accepted = where_defined(map(self._tolerance.around, wanted))
            self._overruled = self._overruled or by_us
            beyond = first_miss("expected" if expected else "output", accepted, outputs)
            # The operator that is wrong explains more than the output does.
            return Finding(beyond and (by_us or beyond), max_error, accepted)
        if expected and not by_us:
            by_us = first_miss("expected", where_defined(self._around_expected(expected)), outputs)
        return Finding(by_us, max_error, accepted)

    def evidence(self) -> Evidence:
        pieces = self._reference.pieces
        lacking = [piece for piece in self._refusals if piece not in self._judged]
        lacking += [p for p in pieces if p not in self._judged and self._has_numbers(p)]
        unreferenced = None
        if lacking:
            why = self._refusals.get(lacking[0]) or self._reference.refusal or _NO_NUMBERS
            unreferenced = f"{lacking[0]} ({why})"
        # With nothing hidden, any tensor that varies proves that the runtime reads its inputs.
        outputs = set(self._model.main.outputs)
        has_varied = bool(self._varied & outputs if self._hidden else self._varied)
        if lacking:  # with an operator unjudged, only the runtime's own outputs can prove it
            has_varied = len(self._distinct_outputs) > 1
        names = [self._reference.name] if self._judged else []
        if self._had_expected:
            names.append("--expected")
        biased = {piece: None for (piece, _), bias in self._biases.items() if bias.is_biased}
        return Evidence(
            reference=", and ".join(names) or None,
            tolerance=self._tolerance_in_words() if names else None,
            operators_checked=len(self._checked),
            operators_hidden=sum(len(piece.operators) for piece in self._hidden),
            unreferenced=unreferenced,
            could_be_constant=not has_varied and not self._varying.isdisjoint(outputs),
            biased=tuple(piece.operators[0] for piece in biased),
            overruled=self._overruled,
            from_unwritten=self._from_unwritten,
        )

    def _misshapen_output(self) -> Mismatch | None:
        """Return a mismatch for an output whose true size is not the one that the file states."""
        main = self._model.main
        for position, tensor in enumerate(main.outputs):
            computed = self._predicted.computed.get(tensor)
            if computed is not None and computed.size != main.tensors[tensor].elements:
                stale = stale_shape(self._model, self._predicted, main.operators)
                return Mismatch("output", Miss(math.inf, 0), position, stale=stale)
        return None

    def _with_causes(self, mismatch: Mismatch) -> Mismatch:
        operator, walk = mismatch.operator, self._predicted
        so_far = self._model.main.operators[: operator.index + 1 if operator else None]
        # If an operator is wrong on its own inputs, an earlier QUANTIZE cannot be the cause.
        suspects = so_far[-1:] if mismatch.kind == "operator" else so_far
        return replace(
            mismatch,
            stale=stale_shape(self._model, walk, so_far),
            overflow=overflow(self._model, walk, suspects),
        )

    def _has_numbers(self, piece: Piece) -> bool:
        return any(self._model.main.tensors[t].dtype in NUMPY_TYPES for t in piece.outputs)

    def _tolerance_in_words(self) -> str:
        if self._tolerance:
            return str(self._tolerance)
        if not self._hidden:
            return "each operator's own rounding"
        return "up to " + ", ".join(dict.fromkeys(map(short_number, self._widest)))

    def _tensors_that_follow_the_inputs(self) -> set[int]:
        varying = set(self._model.main.inputs)
        for piece in self._reference.pieces:
            op = piece.operator.op if piece.operator else ""
            if op == "READ_VARIABLE" or (op not in _IGNORES_VALUES and varying & set(piece.inputs)):
                varying.update(piece.outputs)
        return varying

    def _tensors_that_are_needed(self) -> set[int]:
        """Return the tensors that can affect an output, at once or through the model's state."""
        needed = set(self._model.main.outputs)
        for piece in reversed(self._reference.pieces):
            if piece.is_stateful or not needed.isdisjoint(piece.outputs):
                needed.update(piece.inputs)
        return needed

    def _captured(self, captures: Mapping[int, bytes]) -> Iterator[tuple[int, Array]]:
        for slot, data in captures.items():
            index = self._slots[slot] if slot < len(self._slots) else -1
            tensor, predicted = self._model.main.tensors[index], self._predicted.values.get(index)
            if index < 0 or tensor.dtype not in NUMPY_TYPES:
                continue
            if not data and predicted is not None:
                yield index, predicted
            elif len(data) == tensor.size:
                yield index, tensor.array(data)

    def _first_wrong(self, followed: Followed, shown: Mapping[int, Array]) -> Mismatch | None:
        """Return the first shown tensor that is out of bounds, and record what was judged."""
        unseen: set[int] = set()
        first = None
        for piece in self._reference.pieces:
            has_own_inputs = bool(piece.operator) and unseen.isdisjoint(piece.inputs)
            judged = 0
            for position, tensor in enumerate(piece.outputs):
                bounds = followed.bounds.get(tensor)
                if bounds is None or np.isinf(bounds.allowed).all():
                    if tensor not in shown:
                        unseen.add(tensor)
                    is_excused = not has_own_inputs or tensor in followed.undefined
                    if bounds and is_excused:
                        self._judged.add(piece)
                    continue
                if tensor not in shown or shown[tensor].size != bounds.expected.size:
                    self._note_hidden(piece, tensor, unseen)
                    continue
                actual = followed.walk.values[tensor]
                if miss := bounds.miss(actual):
                    kind: MismatchKind = "operator" if has_own_inputs else "after hidden"
                    first = first or Mismatch(kind, miss, position, piece.operator)
                self._note_judged(piece, tensor, actual, bounds, has_own_inputs)
                judged += 1
            if has_own_inputs and 0 < judged == len(piece.outputs):
                self._checked.add(piece)
        return first

    def _note_hidden(self, piece: Piece, tensor: int, unseen: set[int]) -> None:
        # A tensor that was not shown is judged through the tensors that depend on it.
        if tensor not in self._model.main.outputs:
            self._judged.add(piece)
        if tensor in self._varying and tensor in self._needed:
            unseen.add(tensor)
            if tolerances.is_rounded(self._model, piece, tensor):
                self._hidden.add(piece)

    def _note_judged(
        self, piece: Piece, tensor: int, actual: Array, bounds: Bounds, has_own_inputs: bool
    ) -> None:
        main = self._model.main
        self._judged.add(piece)
        if not piece.operator:  # a graph that could not be cut hides all its inner tensors
            self._hidden.add(piece)
        if self._hidden and tensor in main.outputs:
            position = main.outputs.index(tensor)
            self._widest[position] = max(self._widest[position], _widest(bounds))
        if tensor not in self._varied and (tensor in main.outputs or not self._varied):
            variation = self._variations[tensor]
            variation.add(bounds)
            if variation.rules_out_constant and variation.rules_out_stale:
                self._varied.add(tensor)
        quantization = main.tensors[tensor].quantization
        if has_own_inputs and quantization and actual.dtype.kind in "iu" and not piece.is_stateful:
            bias = self._biases.setdefault(
                (piece, tensor), RoundingBias(quantization.zero_points[0])
            )
            bias.add(actual, bounds.expected)

    def _unchained(self, walk: Walk, outputs: Tensors) -> Mismatch | None:
        """Return a mismatch if a returned output differs from the tensor that was judged."""
        last = outputs_of(self._model, walk)
        return first_miss("unchained", (Bounds(v, 0) for v in last), outputs) if last else None

    def _between_images(self, followed: Followed, tensor: int, output: Array) -> Bounds:
        """Return the bounds of the plain image's output, around that of the traced image."""
        if output.dtype.kind not in "fc" or not output.size:
            return Bounds(output, 0)
        sizes, bounds = magnitudes(output), followed.bounds.get(tensor)
        own = bounds.allowed if bounds and bounds.expected.shape == output.shape else 0
        own = np.where(np.isfinite(own), own, 0)
        return Bounds(
            output, own + _BETWEEN_IMAGES * (sizes + np.sort(sizes, None)[(sizes.size - 1) // 2])
        )

    def _around_expected(self, expected: Tensors) -> tuple[Bounds, ...]:
        """Return the bounds around the outputs in --expected.

        Those come from another runtime, so every rounding on the way may differ.
        """
        model = self._model
        grown = self._end_to_end.follow(self._inputs, {}, self._predicted).bounds
        floors = least_allowed(model, self._reference.pieces, {}, doubts_inputs=True)
        found = []
        for tensor, value in zip(model.main.outputs, expected, strict=True):
            allowed: Array | float = floors.get(tensor, Floor()).around(value)
            if value.dtype.kind in "fc":
                allowed = max(float(allowed), tolerances.of_peak(value, tolerances.COMPOUND_FLOAT))
            if tensor in grown and grown[tensor].expected.shape == value.shape:
                allowed = np.maximum(allowed, grown[tensor].allowed)
            found.append(Bounds(value, allowed))
        return tuple(found)


def _widest(bounds: Bounds) -> float:
    return float(np.max(bounds.allowed, initial=0, where=np.isfinite(bounds.allowed)))
