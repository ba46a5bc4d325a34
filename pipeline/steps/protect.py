"""Step 2: anonymize the batch, or fit a generator on it and draw the one sample."""

import numpy as np

from pipeline.anonymize.policy import MondrianPolicy, PolicyUnmetError
from pipeline.release import runs
from pipeline.release.records import Records
from pipeline.release.runs import Run
from pipeline.steps.handover import Handover, Plan, Protection
from pipeline.steps.site import Site
from pipeline.steps.step import step
from pipeline.synthesize.policy import SynthesisPolicy


@step
def protect(site: Site, run: Run) -> Run:
    if run.release_id:  # an earlier run's release is still open
        return run
    handover = Handover(site.home.work(run.id))
    batch, plan = handover.read_batch()
    policy = site.settings.dataset(run.dataset).policy
    if isinstance(policy, SynthesisPolicy):
        _synthesize(batch, policy, handover)
        return run
    try:
        _anonymize(batch, policy, plan, handover)
    except PolicyUnmetError as error:
        if plan.is_first or plan.replaces_earlier:
            raise
        message = f"The pool of {len(batch):,} records cannot meet the policy yet. {error}"
        return runs.update(site.ledger, run, outcome="nothing", message=message)
    return run


def _anonymize(batch: Records, policy: MondrianPolicy, plan: Plan, handover: Handover) -> None:
    from pipeline.anonymize import Yardsticks, apply_policy

    assert plan.yardsticks
    yardsticks = Yardsticks.model_validate_json(plan.yardsticks)
    result = apply_policy(batch.table, policy, patients=batch.patients, yardsticks=yardsticks)
    handover.write_release(result.table, result.groups)
    handover.write_lineage(result.source_rows)
    handover.write_protection(
        Protection(
            figures=result.figures.model_dump(mode="json"),
            yardsticks=result.yardsticks.model_dump_json(),
        )
    )


def _synthesize(batch: Records, policy: SynthesisPolicy, handover: Handover) -> None:
    from pipeline.synthesize import fit_generator, run_gate

    fitted = fit_generator(batch.table, policy, patients=batch.patients)
    sample = fitted.generator.sample(policy.rows or len(batch))
    gate = run_gate(fitted, batch.table, sample, patients=batch.patients)
    if gate.passed:
        fitted.generator.save(handover.generator_file)
    handover.write_release(sample, np.zeros(sample.num_rows, np.int32))
    handover.write_lineage(fitted.roles)
    handover.write_protection(
        Protection(
            figures=fitted.figures.model_dump(mode="json"), gate=gate.model_dump(mode="json")
        )
    )
