"""The warnings that a case's data may have been read in the wrong way."""

from microbench.check.workload import InputSettings
from microbench.results import warnings
from microbench.results.schema import ResultWarning, Run
from microbench.running.case import Case


def data_doubts(case: Case, settings: InputSettings, run: Run) -> list[ResultWarning]:
    return [warnings.doubtful_data(doubt) for doubt in settings.data.doubts]
