# The simulated hospital. docs/mapping.md explains the language.
format: 1

patient:
  table: patients
  key: patient_id
  sex: {one_hot: {sex_f: Female, sex_m: Male}}
  born: birth_date
  died: died_on
  merged_into: merged_into

opt_out:
  table: opt_outs
  patient: patient_id

encounter:
  table: encounters
  key: encounter_id
  patient: patient_id
  admitted: admitted_at
  discharged: discharged_at
  inpatient:
    column: kind
    codes: {INPATIENT: "yes", OUTPATIENT: "no"}
  died:
    column: outcome
    codes: {DIED: "yes"}
    otherwise: "no"
  outcome:
    column: outcome
    codes:
      HEALED: Healing
      IMPROVED: Improvement
      UNCHANGED: No change
      WORSE: Deterioration
      DIED: missing

icu_stay:
  table: icu_stays
  encounter: encounter_id
  started: entered_at
  ended: left_at

condition:
  table: diagnoses
  patient: patient_id
  encounter: encounter_id
  code: icd9_code
  system: icd9
