"""When a synthetic dataset gets a new generator. Each one is a new exposure, so they are rare."""

from pipeline.config.settings import Refit
from pipeline.release.releases import Release
from pipeline.release.runs import Run


def is_due(
    history: list[Release], run: Run, refit: Refit, table_rows: int, erased_after_training: bool
) -> bool:
    # A blocked or rejected attempt counts too, or the gate would be retried until it passed.
    attempts = [release for release in history if release.state != "void"]
    if not attempts or run.options.refit:
        return True
    last = attempts[-1]
    if _settings(last) != _settings(run):
        return True
    if (run.night - last.night).days < refit.days:
        return False
    current = next((release for release in reversed(attempts) if release.state == "loaded"), None)
    if current is None or _settings(current) != _settings(run):
        return True
    return erased_after_training or table_rows >= current.table_rows * (1 + refit.growth)


def _settings(made: Release | Run) -> tuple[str | None, str | None]:
    return made.policy_digest, made.mapping_digest
