import numpy as np
import pytest

from pipeline.synthesize import Role, SynthesisPolicy, TooFewPatientsError, fit_generator
from pipeline.synthesize.patients import assign_roles, learnt_rows


def test_a_role_depends_on_the_patient_number_alone():
    before = assign_roles(np.arange(1000))

    grown = assign_roles(np.append(np.arange(999, -1, -1).repeat(2), np.arange(-500, 0)))

    assert np.array_equal(grown[:2000], before[::-1].repeat(2))


def test_roles_never_change_between_versions():
    assert assign_roles(np.array([0, 3, 10, 18, 21, -1, 2**62])).tolist() == [0, 2, 2, 2, 2, 0, 2]


def test_consecutive_numbers_are_dealt_evenly():
    shares = np.bincount(assign_roles(np.arange(20_000))) / 20_000

    assert shares == pytest.approx([0.75, 0.10, 0.15], abs=0.01)


def test_a_cap_leaves_whole_patients_unused_and_moves_nobody():
    patients = np.arange(5000).repeat(3)

    capped = assign_roles(patients, max_training_rows=1000)

    assert np.count_nonzero(capped == Role.TRAIN) == 999
    assert (capped.reshape(-1, 3) == capped[::3, None]).all()
    assert ((capped == assign_roles(patients)) | (capped == Role.UNUSED)).all()


@pytest.mark.parametrize(
    ("rows_each", "most"), [([1] * 99 + [5] * 10 + [90], 5), ([2] * 99 + [90] * 30, 40)]
)
def test_no_patient_gives_more_rows_than_k_patients_have_or_twenty_typical_ones(rows_each, most):
    patients = np.random.default_rng(0).permutation(np.arange(len(rows_each)).repeat(rows_each))

    rows = learnt_rows(patients, assign_roles(patients), k=11)

    assert np.array_equal(np.bincount(patients[rows]), np.minimum(rows_each, most))


def test_many_rows_of_few_patients_are_too_few(table):
    patients = np.arange(len(table)) % 150

    with pytest.raises(TooFewPatientsError, match=r"at least 200 patients.*has 150"):
        fit_generator(table, SynthesisPolicy(all_columns=True), patients=patients)


def test_an_empty_table_is_too_few(table):
    with pytest.raises(TooFewPatientsError, match="has 0"):
        fit_generator(table[:0], SynthesisPolicy(all_columns=True))
