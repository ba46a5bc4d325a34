# The MODELHealth layout: one row per stay, with sex and outcome as one-hot flags, and no keys.
format: 1
description: The MODELHealth readmission table
closed: true

flat:
  table: modelhealth
  columns:
    AGE: {column: AGE, type: integer, cap: 90, description: Completed years at admission}
    SEX:
      one_hot: {SEX_F: Female, SEX_M: Male}
      description: Female, Male or missing
    CURADM_DAYS: {column: CURADM_DAYS, type: integer, description: Days in hospital}
    OUTCOME:
      one_hot:
        OUTCOME_H: Healing
        OUTCOME_I: Improvement
        OUTCOME_N: No change
        OUTCOME_D: Deterioration
      description: Healing, Improvement, No change, Deterioration or missing
    CURRICU_FLAG: {column: CURRICU_FLAG, type: flag, description: 1 if the stay included an ICU stay}
    PREVADM_NO: {column: PREVADM_NO, type: integer, description: Number of earlier stays}
    PREVADM_DAYS: {column: PREVADM_DAYS, type: integer, description: Days in earlier stays}
    PREVICU_DAYS: {column: PREVICU_DAYS, type: integer, description: ICU days in earlier stays}
    READMISSION_30_DAYS:
      column: READMISSION_30_DAYS
      type: flag
      description: 1 if the patient was readmitted within 30 days
