"""What the columns of the `readmission` table mean."""


def readmission_columns(window_days: int) -> dict[str, str]:
    return {
        "AGE": "Completed years at admission. Ages over 89 are given as 90.",
        "SEX": "Female, Male, Other or missing.",
        "CURADM_DAYS": "Calendar days from admission to discharge, at least 1.",
        "OUTCOME": "Healing, Improvement, No change, Deterioration or missing, "
        "from the stay's last-ending encounter.",
        "CURRICU_FLAG": "1 if the stay included an ICU stay. Missing if the source cannot tell.",
        "PREVADM_NO": "Number of earlier stays that the source holds.",
        "PREVADM_DAYS": "Sum of CURADM_DAYS over the earlier stays that the source holds.",
        "PREVICU_DAYS": "ICU days in earlier stays, each ICU stay counted like CURADM_DAYS. "
        "Missing if the source cannot tell.",
        "READMISSION_30_DAYS": f"1 if the next stay begins within {window_days} calendar days of "
        "discharge, for any cause, in the same hospital.",
    }
