import pytest
import torch

from pipeline.errors import WardflowError, without_patient_values


def test_pytorchs_lack_of_memory_is_not_called_a_bug():
    with pytest.raises(WardflowError, match="Out of memory"), without_patient_values():
        torch.empty(2**60, dtype=torch.int8)
