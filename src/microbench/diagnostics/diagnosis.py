"""What `doctor` says about one thing that it checked."""

from dataclasses import dataclass

Table = tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class Diagnosis:
    subject: str
    is_well: bool
    detail: str
    is_required: bool = True
    """False if measuring works in spite of it."""
    is_skipped: bool = False
    """It could not be tried, because of what another step found."""
    table: Table = ()
    """Figures that go with it. The first row holds the titles."""


# What a step returns. The sequence fills in the subject, which is the step's name.


def well(detail: str, table: Table = ()) -> Diagnosis:
    return Diagnosis("", True, detail, table=table)


def caution(detail: str) -> Diagnosis:
    return Diagnosis("", False, detail, is_required=False)


def problem(detail: str) -> Diagnosis:
    return Diagnosis("", False, detail)


def skipped() -> Diagnosis:
    return Diagnosis("", False, "not tried", is_required=False, is_skipped=True)
