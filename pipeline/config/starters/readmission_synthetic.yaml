method: tabddpm
k: 11
quasi_identifiers:
  [AGE, SEX, CURADM_DAYS, OUTCOME, CURRICU_FLAG, PREVADM_NO, PREVADM_DAYS, PREVICU_DAYS]
plain: [READMISSION_30_DAYS]
target: READMISSION_30_DAYS
constraints:
  - {column: PREVADM_NO, at_most: PREVADM_DAYS}
max_training_rows: 20000  # keeps the demo short; leave it out to learn from every patient
