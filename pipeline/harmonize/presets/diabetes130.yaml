# Diabetes 130-US Hospitals, 1999-2008 (Strack and others, 2014; UCI Machine Learning Repository).
# The codes of the *_id columns are explained in the download's IDs_mapping.csv.
format: 1
description: Diabetes 130-US Hospitals
closed: true
missing: ["?"]

flat:
  table: diabetic_data
  key: encounter_id
  patient: patient_nbr
  exclude:
    ended in death:
      column: discharge_disposition_id
      codes: {11: yes, 19: yes, 20: yes, 21: yes}
      otherwise: no
  columns:
    age:
      column: age
      type: integer
      codes:
        "[0-10)": 5
        "[10-20)": 15
        "[20-30)": 25
        "[30-40)": 35
        "[40-50)": 45
        "[50-60)": 55
        "[60-70)": 65
        "[70-80)": 75
        "[80-90)": 85
        "[90-100)": 95
      description: Middle of the patient's decade of age
    race: {column: race, description: Race as recorded}
    gender:
      column: gender
      codes: {Female: Female, Male: Male, Unknown/Invalid: missing}
      description: Female, Male or missing
    admission_type_id: {column: admission_type_id, description: Code of the type of admission}
    discharge_disposition_id: {column: discharge_disposition_id, description: Code of where the patient went}
    admission_source_id: {column: admission_source_id, description: Code of where the patient came from}
    time_in_hospital: {column: time_in_hospital, type: integer, description: Days in hospital}
    medical_specialty: {column: medical_specialty, description: Specialty of the admitting physician}
    num_lab_procedures: {column: num_lab_procedures, type: integer, description: Laboratory tests during the stay}
    num_procedures: {column: num_procedures, type: integer, description: Other procedures during the stay}
    num_medications: {column: num_medications, type: integer, description: Distinct medicines given}
    number_outpatient: {column: number_outpatient, type: integer, description: Outpatient visits in the year before}
    number_emergency: {column: number_emergency, type: integer, description: Emergency visits in the year before}
    number_inpatient: {column: number_inpatient, type: integer, description: Inpatient stays in the year before}
    number_diagnoses: {column: number_diagnoses, type: integer, description: Diagnoses recorded}
    diag_1: {column: diag_1, description: "Main diagnosis in ICD-9, without leading zeros"}
    max_glu_serum: {column: max_glu_serum, description: Serum glucose result. None means not measured}
    A1Cresult: {column: A1Cresult, description: HbA1c result. None means not measured}
    metformin: {column: metformin, description: "Metformin dose: No, Steady, Up or Down"}
    insulin: {column: insulin, description: "Insulin dose: No, Steady, Up or Down"}
    change:
      column: change
      type: flag
      codes: {Ch: 1, No: 0}
      description: 1 if diabetes medication was changed
    diabetesMed: {column: diabetesMed, type: flag, description: 1 if diabetes medication was prescribed}
    READMISSION_30_DAYS:
      column: readmitted
      type: flag
      codes: {"<30": 1, ">30": 0, NO: 0}
      description: 1 if the patient was readmitted within 30 days, for any cause

condition:
  query: |
    select patient_nbr, diag_1 as code from diabetic_data
    union all select patient_nbr, diag_2 from diabetic_data
    union all select patient_nbr, diag_3 from diabetic_data
  patient: patient_nbr
  code: code
  system: icd9
  zeros_dropped: true  # 38 is 038
