"""Who is in which class. A member is one patient's rows in one class."""

from dataclasses import dataclass

import numpy as np

from pipeline.anonymize.keys import Codes, pair, run_lengths, run_starts, sort_with_order


@dataclass(frozen=True)
class Membership:
    rows: np.ndarray  # the table's rows, by class and then by patient
    member_starts: np.ndarray  # where each member's rows begin in `rows`
    class_starts: np.ndarray  # where each class's members begin in `member_starts`

    @classmethod
    def of(cls, classes: Codes, patients: Codes) -> "Membership":
        members, rows = sort_with_order(pair(classes, patients))
        member_starts = run_starts(members)
        class_starts = run_starts(members[member_starts] // patients.bound)
        return cls(*(array.astype(np.int32) for array in (rows, member_starts, class_starts)))

    @property
    def rows_per_member(self) -> np.ndarray:
        return run_lengths(self.member_starts, len(self.rows))

    @property
    def patients_per_class(self) -> np.ndarray:
        return run_lengths(self.class_starts, len(self.member_starts))

    @property
    def first_row_of_class(self) -> np.ndarray:
        """Where each class begins in `rows`."""
        return self.member_starts[self.class_starts]

    @property
    def rows_per_class(self) -> np.ndarray:
        return run_lengths(self.first_row_of_class, len(self.rows))
