# MIMIC-IV (Johnson and others; PhysioNet). Every admission is inpatient.
format: 1
description: MIMIC-IV
closed: true  # remove this if the tables are still being filled

patient:
  table: [patients, hosp.patients, mimiciv_hosp.patients]
  key: subject_id
  sex: {column: gender, codes: {F: Female, M: Male}}
  anchor_age: anchor_age
  anchor_year: anchor_year
  died: dod

encounter:
  table: [admissions, hosp.admissions, mimiciv_hosp.admissions]
  key: hadm_id
  patient: subject_id
  admitted: admittime
  discharged: dischtime
  died: hospital_expire_flag
  # MIMIC records no clinical outcome. Where the patient went stands in for it.
  outcome:
    column: discharge_location
    codes:
      HOME: Healing
      HOME HEALTH CARE: Improvement
      REHAB: Improvement
      ASSISTED LIVING: Improvement
      SKILLED NURSING FACILITY: No change
      CHRONIC/LONG TERM ACUTE CARE: No change
      PSYCH FACILITY: No change
      HEALTHCARE FACILITY: No change
      OTHER FACILITY: No change
      AGAINST ADVICE: No change
      ACUTE HOSPITAL: Deterioration
      HOSPICE: Deterioration
      DIED: Deterioration

icu_stay:
  table: [icustays, icu.icustays, mimiciv_icu.icustays]
  key: stay_id
  encounter: hadm_id
  started: intime
  ended: outtime

condition:
  table: [diagnoses_icd, hosp.diagnoses_icd, mimiciv_hosp.diagnoses_icd]
  patient: subject_id
  encounter: hadm_id
  code: icd_code
  system: {column: icd_version, codes: {9: icd9, 10: icd10}}
