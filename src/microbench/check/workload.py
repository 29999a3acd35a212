"""The inferences that every runtime performs for a model."""

import functools
from dataclasses import dataclass, field

from microbench import host_worker
from microbench.check.bounds import Tolerance
from microbench.check.further import choose_further
from microbench.check.samples import KINDS, SMALL_MODEL, further_sample, seeded_samples
from microbench.errors import MicrobenchError
from microbench.files import digest
from microbench.model import facts
from microbench.model.graph import NUMPY_TYPES, Model, Tensors

TIMED = 1
"""The position of the inference that is reported. The one before it warms the runtime up."""

_LARGE_MODEL = 5_000_000
"""From this much work, the emulator's time is most of the command's."""
_SAMPLES_CONSULTED = 16  # enough of the user's to tell whether their outputs differ


@dataclass(frozen=True)
class Inference:
    inputs: Tensors = field(repr=False)
    is_timed: bool = False
    expected: Tensors | None = field(default=None, repr=False)
    """From --expected."""
    is_repeat: bool = False
    """It must give what the first timed inference gave, so the traced image leaves it out."""


@dataclass(frozen=True)
class Workload:
    model: Model
    inferences: tuple[Inference, ...]
    """Each sample once, then the repeats of the timed one, then the further inputs."""
    sample_count: int
    further_count: int
    seed: int | None
    tolerance: Tolerance | None
    refusal: str | None
    """Why the host cannot run the model at all."""
    clears_state: bool = False
    """Whether the reference starts each inference afresh."""

    @property
    def inputs_sha256(self) -> str:
        samples = self.inferences[: self.sample_count]
        return digest(*(array.tobytes() for each in samples for array in each.inputs))


@dataclass(frozen=True)
class Given:
    """What the user chose about inputs and checking."""

    seed: int = 0
    inputs: tuple[Tensors, ...] | None = None
    expected: tuple[Tensors, ...] | None = None
    tolerance: Tolerance | None = None

    @functools.cached_property
    def data_digest(self) -> str:
        """A digest of every byte of the inputs and the expected outputs."""
        parts = (self.inputs or (), self.expected or ())
        return digest(
            *map(len, parts), *(a.tobytes() for part in parts for each in part for a in each)
        )


def plan_workload(model: Model, given: Given, runs: int) -> Workload:
    """`runs` is how many times the timed inference is made."""
    check_feedable(model)
    samples = given.inputs or seeded_samples(model, given.seed)
    if given.expected and given.inputs is None:
        samples = samples[: len(given.expected)]
    if given.expected and len(given.expected) != len(samples):
        raise MicrobenchError(
            f"There are {len(given.expected)} expected samples for {len(samples)} input samples",
            "give --input and --expected the same number",
        )
    timed = min(TIMED, len(samples) - 1)
    is_stateful = facts.is_stateful(model)
    inferences = [
        Inference(inputs, number == TIMED, given.expected[number] if given.expected else None)
        for number, inputs in enumerate(samples)
    ]
    for _ in range(runs - timed):
        is_repeat = not is_stateful and len(inferences) > TIMED
        expected = None if is_stateful else inferences[timed].expected
        inferences.append(Inference(samples[timed], True, expected, is_repeat))
    further, refusal = _further_inputs(model, given, samples)
    return Workload(
        model,
        (*inferences, *map(Inference, further)),
        len(samples),
        len(further),
        None if given.inputs else given.seed,
        given.tolerance,
        refusal,
    )


def _further_inputs(
    model: Model, given: Given, samples: tuple[Tensors, ...]
) -> tuple[list[Tensors], str | None]:
    """With the reason, if the model crashes or hangs the host's interpreter."""
    if given.tolerance and (given.inputs or given.expected):
        return [], None  # the user's tolerance was chosen for the user's data
    work = facts.work(model)
    usual = len(KINDS) if work < SMALL_MODEL else 3 if work < _LARGE_MODEL else 1
    consulted = samples[:_SAMPLES_CONSULTED]
    arguments = (model, given.seed, consulted, 0 if given.inputs else usual)
    try:
        with host_worker.lease() as worker:
            timeout = host_timeout(model, len(consulted) + len(KINDS))
            return worker.call(choose_further, *arguments, timeout=timeout), None
    except host_worker.HostRunError as error:
        return [further_sample(model, given.seed, KINDS[0])], str(error)


def host_timeout(model: Model, inferences: int) -> float:
    """Generous for reference kernels on a busy host, which manage 300 million MACs a second."""
    return min(20 + inferences * facts.work(model) * 1e-7 + len(model.main.operators) / 100, 600)


def check_feedable(model: Model) -> None:
    for tensor in (*model.inputs, *model.outputs):
        if tensor.dtype not in NUMPY_TYPES:
            raise MicrobenchError(
                f"{model.name} has an input or output of {tensor}, which has no fixed size",
                "convert the model with numeric inputs and outputs",
            )
    size = sum(tensor.size for tensor in (*model.inputs, *model.outputs))
    if size > 64 << 20:
        raise MicrobenchError(
            f"{model.name} has {size:,} bytes of inputs and outputs, over the limit of 64 MiB",
            "check that it is a model for a microcontroller",
        )
