"""Turns a step's errors into Airflow's: safe to log, and retried only if they may pass."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from airflow.sdk.exceptions import AirflowFailException, AirflowTaskTimeout

from pipeline.errors import TransientError, WardflowError, without_patient_values

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def guarded(work: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    @wraps(work)
    def attempt(*arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
        failure: Exception
        try:
            with without_patient_values():
                return work(*arguments, **named)
        except TransientError as error:
            failure = TransientError(str(error))
        except WardflowError as error:
            failure = AirflowFailException(str(error))
        except AirflowTaskTimeout:
            failure = AirflowFailException(
                "The task ran out of time. If it needs longer, raise airflow.task_hours."
            )
        # Raised out here, it has no link to an error that may quote a patient's value.
        raise failure

    return attempt
