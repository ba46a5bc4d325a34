# MIMIC-III (Johnson, Pollard and Mark; PhysioNet). Every admission is inpatient.
format: 1
description: MIMIC-III
closed: true  # remove this if the tables are still being filled

patient:
  table: [patients, mimiciii.patients]
  key: subject_id
  sex: {column: gender, codes: {F: Female, M: Male}}
  born: dob  # 300 years back for patients over 89, whose age becomes 90 all the same
  died: dod

encounter:
  table: [admissions, mimiciii.admissions]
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
      HOME WITH HOME IV PROVIDR: Improvement
      REHAB/DISTINCT PART HOSP: Improvement
      SNF: No change
      SNF-MEDICAID ONLY CERTIF: No change
      ICF: No change
      LONG TERM CARE HOSPITAL: No change
      DISCH-TRAN TO PSYCH HOSP: No change
      DISC-TRAN CANCER/CHLDRN H: No change
      DISC-TRAN TO FEDERAL HC: No change
      OTHER FACILITY: No change
      LEFT AGAINST MEDICAL ADVI: No change
      SHORT TERM HOSPITAL: Deterioration
      HOSPICE-HOME: Deterioration
      HOSPICE-MEDICAL FACILITY: Deterioration
      DEAD/EXPIRED: Deterioration

icu_stay:
  table: [icustays, mimiciii.icustays]
  key: icustay_id
  encounter: hadm_id
  started: intime
  ended: outtime

condition:
  table: [diagnoses_icd, mimiciii.diagnoses_icd]
  patient: subject_id
  encounter: hadm_id
  code: icd9_code
  system: icd9
