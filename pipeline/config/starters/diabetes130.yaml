method: mondrian
k: 11
quasi_identifiers:
  - age
  - time_in_hospital
  - number_inpatient
  - race
  - gender
  - admission_type_id
  - discharge_disposition_id
plain: [READMISSION_30_DAYS]
target: READMISSION_30_DAYS
