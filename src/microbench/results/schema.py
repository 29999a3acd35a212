"""What a result holds. The JSON form is these structs, field for field.

A figure that was not measured is None, and `Run.not_measured` or `Run.reason` says why.
Stored files must stay readable: a new field needs a default, and none may change its meaning.
A later release may add values to a status, a unit or a kind, so those fields take any text.
"""

from collections.abc import Iterable
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct, field

from microbench.support.quantities import significant
from microbench.version import __version__

SCHEMA = 1
_ARENA_ALIGNMENT = 16

Status = Literal[
    "ok", "unverified", "wrong_output", "unsupported", "does_not_fit", "fault", "timeout", "error"
]
Cause = Literal[
    "weak_check", "wrong_result", "wrong_shape", "overwriting_plan", "not_linked", "refusal",
    "too_large", "out_of_ram", "over_limit", "crash", "stray_write", "stack_overflow", "reset",
    "hang", "build", "device", "no_buffer", "failure", "logged_error", "invalid_plan",
    "no_duration",
]  # fmt: skip
Unit = Literal["instructions", "cycles"]
Verdict = Literal["right", "refused", "wrong", "crashes", "unjudged"]
RuntimeKind = Literal["interpreter", "compiler", "yardstick"]


def _known(values: object) -> Meta:
    """Return metadata that lists today's values in the JSON Schema, yet lets a file have others."""
    return Meta(extra_json_schema={"enum": sorted(get_args(values))})


class ModelInfo(Struct, frozen=True, kw_only=True):
    """The model that a run measured."""

    name: str
    sha256: str
    macs: int | None = None
    """Multiply-accumulates in the graph, with each operator counted once."""
    inputs: tuple[str, ...] = ()
    """Each input's type and shape, such as int8[1,49,10,1]. Earlier releases stored none."""
    outputs: tuple[str, ...] = ()
    signature: str | None = None
    """The name of the signature that ran, if the file has several."""


class BoardInfo(Struct, frozen=True, kw_only=True):
    """The board, real or emulated, that a run was measured on."""

    name: str
    core: str | None = None
    emulator: str | None = None
    """The QEMU that ran the image; None on hardware."""
    clock_hz: int | None = None
    """The core clock that the firmware believes it set, in hertz; None on an emulator."""
    wait_states: int | None = None
    caches: bool | None = None
    counter: str | None = None
    """The counter that measured the cycles: "dwt", "systick" or "user"."""
    arena_address: int | None = None
    chip: str | None = None
    """The chip that the emulator stood in for."""
    price: float | None = None
    """That chip's price in the user's settings, in the user's own currency."""


class BuildInfo(Struct, frozen=True, kw_only=True):
    """The observed properties of a runtime's library.

    Each is None if the library does not show it.
    """

    core: str | None = None
    float_abi: str | None = None
    compiler: str | None = None
    asserts: bool | None = None
    kernels: str | None = None
    """The kind of kernels in the library: "portable" or "CMSIS-NN"."""
    optimisation: str | None = None
    """What most of the library's objects were optimised for: "speed", "size" or "debugging"."""
    libraries: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each archive, and of a user's own sources, by file name."""
    logs: bool | None = None
    """Whether the library holds the text of its error messages."""


class RuntimeInfo(Struct, frozen=True, kw_only=True):
    """The runtime that a run measured, and how it was built."""

    name: str
    adapter: str
    """The plug-in, such as tf-micro or baseline, or the file name of a user's adapter."""
    version: str | None
    build: BuildInfo = field(default_factory=BuildInfo)
    toolchain: str | None = None
    """The compiler that built the adapter and linked the image."""
    libc: str | None = None
    flags: tuple[str, ...] = ()
    """The compiler flags of the adapter."""
    kind: str | None = None
    """The kind of runtime: "interpreter", "compiler", or "yardstick" for one like baseline."""
    commit: str | None = None
    """The git commit of its sources, with "-dirty" if they were edited; None without git."""
    date: str | None = None
    """The commit's date, in UTC. A result has no date of its own, so that a rerun is identical."""
    depth: int | None = None
    """The number of commits that lead to `commit`. It orders commits made in the same second."""

    @property
    def revision(self) -> str | None:
        return self.commit or self.version

    def family(self, adapters: Iterable[str]) -> str:
        """Return the adapter's name that all releases of this runtime share.

        The runtime's own name counts first, since onert-micro 1.0 runs on luci-interpreter's
        adapter.
        """
        return next(filter(self.name.startswith, adapters), self.adapter)

    @property
    def is_baseline(self) -> bool:
        """Whether this is microbench's own yardstick, and not a plug-in's."""
        return self.adapter == "baseline"

    @property
    def is_yardstick(self) -> bool:
        """Whether this runtime is shown only for reference, and is not meant to ship."""
        # Results of the first release state no kind, and it had one yardstick.
        return self.kind == "yardstick" if self.kind else self.is_baseline


class Time(Struct, frozen=True, kw_only=True):
    """A run's times, in instructions on an emulator and in cycles on a board."""

    unit: Annotated[str, _known(Unit)]
    init: int | None = None
    inference: int | None = None
    """The median of `samples`."""
    samples: tuple[int, ...] = ()
    """The times of repeated inferences on one input, after a warm-up.

    An emulator needs only one.
    """
    prepare: int | None = None
    """The time to make the input buffers ready for an inference. It is not part of `inference`."""
    dispatch: int | None = None
    """The part of `inference` that no operator accounts for."""
    spread: int | None = None
    """The range of the samples that are not outliers. None where counts are exact."""
    outliers: int | None = None
    microseconds: float | None = None
    """The duration of `inference`, on hardware whose clock the host has checked."""
    worst: int | None = None
    """The time of the inference on the slowest input. Deadlines are judged on it."""


class OperatorEstimate(Struct, frozen=True, kw_only=True):
    """An operator's share of the run's Estimate."""

    cycles: int
    cycles_low: int
    cycles_high: int
    parts: dict[str, int] = field(default_factory=dict)


class OperatorResult(Struct, frozen=True, kw_only=True):
    """One operator's figures in a run."""

    subgraph: int
    index: int
    op: str
    calls: int
    time: int | None
    """The operator's time, summed over its calls, without the operators nested inside it."""
    live_bytes: int | None
    """The most heap and arena in use while it ran."""
    macs: int | None = None
    """The multiply-accumulates, summed over its calls; None for an operator that has none."""
    estimate: OperatorEstimate | None = None
    fused: tuple[int, ...] = ()
    """The indices of the later operators that ran as one with it. `op` joins their names."""


class Memory(Struct, frozen=True, kw_only=True):
    """A run's use of RAM and flash, in bytes."""

    ram_total: int | None = None
    """All the RAM that the run needs: static_ram + arena_minimum + heap_peak + stack_peak."""
    arena_used: int | None = None
    """The arena use that the runtime reports. With no arena, all three arena fields are None."""
    arena_minimum: int | None = None
    arena_activations: int | None = None
    heap_peak: int | None = None
    """The heap's greatest extent, fragmentation included."""
    stack_peak: int | None = None
    static_ram: int | None = None
    flash_runtime: int | None = None
    flash_model: int | None = None
    heap_live_peak: int | None = None
    allocations: int | None = None
    """Heap allocations in one inference."""
    leak: int | None = None
    """Bytes by which live heap grew from one inference to the next."""
    flash_parts: dict[str, int] = field(default_factory=dict)
    """flash_runtime split into "kernels", "runtime core", "libc", "libm" and "soft float"."""

    @property
    def is_arena_set_by_setup(self) -> bool:
        """Whether set-up needs more arena than the tensors do, so smaller tensors save nothing."""
        if self.arena_minimum is None or self.arena_used is None:
            return False
        return self.arena_minimum > self.arena_used + _ARENA_ALIGNMENT

    @property
    def flash_total(self) -> int | None:
        if self.flash_runtime is None or self.flash_model is None:
            return None
        return self.flash_runtime + self.flash_model


class WrongOperator(Struct, frozen=True, kw_only=True):
    subgraph: int
    index: int
    op: str
    max_error: float | None


class InputSource(Struct, frozen=True, kw_only=True):
    """An outline of the user's inputs. It tells data apart where a result has no digest of it."""

    name: str
    """The name of the file or folder."""
    samples: int
    ranges: tuple[str, ...] = ()
    """The distinct ranges of the inputs' values as they were read, as in "-1 to 2.5"."""


class Check(Struct, frozen=True, kw_only=True):
    """How a run's outputs were checked against the reference, and what that showed."""

    passed: bool | None = None
    """Whether the outputs are right; None if the check could not tell."""
    max_error: float | None = None
    """The largest error seen, in steps for quantized values; None if it is not finite."""
    reference: str | None = None
    tolerance: str | None = None
    inputs: int | None = None
    seed: int | None = None
    """The seed of the random inputs; None if the user gave the inputs."""
    inputs_sha256: str | None = None
    first_wrong_operator: WrongOperator | None = None
    operators_checked: int | None = None
    """How many operators were judged on their own inputs."""
    further_inputs: int | None = None
    """How many inputs were added to expose wrong outputs.

    `inputs` and its digest leave them out.
    """
    data: tuple[str, ...] = ()
    """Sentences on how the user's inputs, expected outputs and labels were read."""
    labels_sha256: str | None = None
    source_sha256: str | None = None
    """The digest of the user's inputs as given, before they became this model's tensors."""
    reference_version: str | None = None
    """The version of LiteRT that judged the run."""
    source: InputSource | None = None
    """Where the user's inputs came from; None for random ones."""


class Difference(Struct, frozen=True, kw_only=True):
    """A sample for which a runtime and the reference answer with different classes."""

    sample: int
    """The sample's position, from 0."""
    place: str | None = None
    """The row or the file that the sample came from."""
    label: int
    answer: int | None
    """The runtime's class; None for an output that stands for no class, such as NaN."""
    reference: int | None


class Accuracy(Struct, frozen=True, kw_only=True):
    """How the outputs compare with the user's labels: counts for classes, errors for real values.

    The reference's figures are None unless it could run every sample.
    """

    samples: int
    correct: int | None = None
    reference_correct: int | None = None
    agree: int | None = None
    """The number of samples for which the runtime and the reference give the same answer."""
    classes: tuple[str, ...] = ()
    confusion: tuple[tuple[int, int | None, int], ...] = ()
    """Each pair of a label and an answer that occurs, and how often."""
    differences: tuple[Difference, ...] = ()
    """The first hundred samples on which the runtime and the reference differ."""
    mean_error: float | None = None
    """The mean absolute error in real values; None if an output was not finite."""
    worst_error: float | None = None
    reference_mean_error: float | None = None
    reference_worst_error: float | None = None


class Limit(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A limit that the user or the chip sets on a metric, and how far the run is within it."""

    metric: str
    """The metric that is limited, such as "ram" or "flash".

    "time" is in the board's unit, "duration" is in microseconds, and "accuracy" is the least number
    of right answers.
    """
    limit: int
    headroom: int
    """The amount to spare, negative if the limit is missed.

    An estimate counts with its best value.
    """
    too_close: bool = False
    """Whether the limit lies within the estimate's range, so that the run may be on either side."""
    lowest_clock_hz: int | None = None
    """The lowest clock at which the estimate's whole range still meets this deadline, in hertz."""


FunctionGroup = Literal["kernel", "dispatch", "allocator", "soft float", "libc"]


class Function(Struct, frozen=True, kw_only=True):
    name: str
    self: int
    """Instructions executed in the function itself."""
    group: str | None = None
    """The function's group: "kernel", "dispatch", "allocator", "soft float" or "libc"."""


class Stack(Struct, frozen=True, kw_only=True):
    """The instructions executed at one call path."""

    operator: tuple[int, int] | None
    """The subgraph and index of the innermost running operator; None between operators."""
    frames: tuple[str, ...]
    """Function names, outermost first."""
    self: int


class Estimate(Struct, frozen=True, kw_only=True):
    """Cycles worked out from the executed program. Not a measurement."""

    clock_hz: int
    cycles_low: int
    cycles_high: int
    milliseconds_low: float
    milliseconds_high: float
    chip: str | None = None
    """The chip that the estimate is for; None for a bare core, whose memory has no wait states."""
    cycles: int | None = None
    """The best estimate. The first release gave only the range."""
    milliseconds: float | None = None
    wait_states: int | None = None
    """The core's cycles that one read of the flash waits, at this clock."""
    parts: dict[str, int] = field(default_factory=dict)
    """`cycles` split into "core", "flash stalls", "cache misses" and "RAM stalls"."""
    weight_cycles: int | None = None
    """The cycles of stalls and misses that were spent reading data, mostly weights, from flash."""
    weight_cache: int | None = None
    """The bytes of the cache that those reads go through."""
    evidence: str = "not checked"
    """How such estimates have compared with silicon."""
    worst_error: float | None = None
    """The largest error in that evidence, as a fraction of silicon's figure."""
    timing_model: int = 1
    """The version of the timing model. Only estimates of one version can be compared."""


class Energy(Struct, frozen=True, kw_only=True):
    """The chip's power multiplied by the time of one inference, as measured or estimated."""

    microjoules: float
    days: float | None = None
    """The battery's life in days. It needs --every, --sleep-current and --battery."""
    inference_share: float | None = None
    """The fraction of the battery's charge that the inferences take. Sleep takes the rest."""
    milliwatts: float | None = None
    volts: float | None = None
    regulator: str | None = None
    """The regulator in the power's measurement: "linear" or "switching"; None for --current."""
    measured_volts: float | None = None
    """The supply voltage of that measurement, from which the power was scaled to `volts`."""
    evidence: str | None = None
    """How far such power figures were from independent measurements; None for --current."""

    @property
    def power_text(self) -> str:
        return f"{significant(self.milliwatts or 0, 3):,} mW at {self.volts or 0:g} V"


class Probe(Struct, frozen=True, kw_only=True):
    """Which case of the operator matrix a run is, and what it shows."""

    op: str
    dtype: str
    variant: str
    verdict: Annotated[str, _known(Verdict)]
    work: int | None = None
    """The number of MACs or elements to divide the time by.

    Only a speed case that is right has this field and the next two.
    """
    work_unit: str | None = None
    """What `work` counts: "MAC" or "element"."""
    flash_added: int | None = None
    """The runtime's flash, less what it takes for a model with no operators."""


class Run(Struct, frozen=True, kw_only=True):
    """The status and the figures of one model on one runtime and board."""

    model: ModelInfo
    board: BoardInfo
    runtime: RuntimeInfo
    status: Annotated[str, _known(Status)]
    reason: str | None = None
    time: Time
    operators: tuple[OperatorResult, ...] = ()
    memory: Memory = field(default_factory=Memory)
    check: Check = field(default_factory=Check)
    accuracy: Accuracy | None = None
    """The score against the labels. It is set if every sample ran, even on a wrong runtime."""
    functions: tuple[Function, ...] = ()
    stacks: tuple[Stack, ...] = ()
    estimate: Estimate | None = None
    limits: tuple[Limit, ...] = ()
    log: tuple[str, ...] = ()
    """The lines that the runtime printed."""
    not_measured: dict[str, str] = field(default_factory=dict)
    """The reason for each null figure of a run that has figures, by path: "memory.arena_used"."""
    expected: bool = False
    """Whether the run's status is excused, since a suite expects it or nobody asked for the run."""
    stored: bool = False
    """Whether the run was read from a file, to be shown beside live runs."""
    fingerprint: str | None = None
    """A digest of the images, inputs and settings. --resume keeps a run if this is unchanged."""
    probe: Probe | None = None
    """The run's case of the operator matrix, in a result of `operators`."""
    label: str | None = None
    """The name given with --label."""
    cause: Annotated[str, _known(Cause)] | None = None
    """A code for what `reason` describes. Results of earlier releases have only `reason`."""
    blamed: tuple[int, int] | None = None
    """The subgraph and index of the operator that `reason` blames."""
    energy: Energy | None = None
    """The energy of an inference, if the run has a duration and its chip's power is known."""

    @property
    def exceeded_limits(self) -> dict[str, Limit]:
        """The limits that it misses, by metric. Against an estimate, the best estimate decides."""
        return {limit.metric: limit for limit in self.limits if limit.headroom < 0}

    @property
    def is_over_limit(self) -> bool:
        return bool(self.exceeded_limits)

    @property
    def has_figures(self) -> bool:
        return self.time.inference is not None

    @property
    def failed(self) -> bool:
        """Whether this run makes its command exit with status 1."""
        # Expecting a status excuses a missed limit only if that status is `does_not_fit`. A run
        # that is too close to its deadline stays `ok`, and only `--chip all` marks it as expected.
        may_miss_limits = self.status in ("does_not_fit", "ok")
        is_excused = self.expected and (may_miss_limits or not self.is_over_limit)
        return (self.status != "ok" or self.is_over_limit) and not (is_excused or self.stored)


class ResultWarning(Struct, frozen=True, kw_only=True):
    """Something that a reader of the figures should know."""

    code: str
    message: str
    """Whole sentences that name the runtimes concerned and end with advice."""
    model: str | None = None
    """The model that the warning is about; None for all. With `board`, it picks a table."""
    board: str | None = None
    runtime: str | None = None
    """The runtime that the warning is about, if it is about only one."""
    model_sha256: str | None = None
    """The model's digest, which tells it from another file of the same name."""
    facts: dict[str, str] = field(default_factory=dict)
    """The values that the message was made from, by name."""

    def __hash__(self) -> int:
        return hash((self.code, self.message, self.model, self.board, self.runtime))


class Result(Struct, frozen=True, kw_only=True):
    """The runs that one command measured, and its warnings."""

    schema: int = SCHEMA
    microbench: str | None = __version__
    warnings: tuple[ResultWarning, ...] = ()
    runs: tuple[Run, ...]

    @property
    def failed(self) -> bool:
        """Whether the command that made it exits with status 1."""
        return any(run.failed for run in self.runs)

    @property
    def is_matrix(self) -> bool:
        """Whether all its runs come from `operators`."""
        return bool(self.runs) and all(run.probe for run in self.runs)
