# A full FHIR R4 bulk export: a folder of NDJSON files. A table is a resource type, and a column is
# a path into the resource. A reference gives the id that it points to.
# FHIR has no standard place for ICU stays, so the ICU columns are missing.
format: 1
description: FHIR R4 bulk export

patient:
  table: Patient
  key: id
  sex: {column: gender, codes: {female: Female, male: Male, other: Other, unknown: missing}}
  born: birthDate
  died: deceasedDateTime
  merged_into: link[type=replaced-by].other.reference

encounter:
  table: Encounter
  key: id
  patient: subject.reference
  admitted: period.start
  discharged: period.end
  exclude:
    did not take place:
      column: status
      codes: {planned: yes, cancelled: yes, entered-in-error: yes}
      otherwise: no
  inpatient:
    column: class.code
    codes:
      IMP: yes
      ACUTE: yes
      NONAC: yes
      AMB: no
      EMER: no
      FLD: no
      HH: no
      OBSENC: no
      PRENC: no
      SS: no
      VR: no
  died:
    column: hospitalization.dischargeDisposition.coding[0].code
    codes: {exp: yes, 20: yes, 40: yes, 41: yes, 42: yes}
    otherwise: no
  # FHIR records no clinical outcome. Where the patient went stands in for it.
  outcome:
    column: hospitalization.dischargeDisposition.coding[0].code
    codes:
      # HL7's discharge dispositions
      home: Healing
      alt-home: Healing
      rehab: Improvement
      snf: No change
      long: No change
      psy: No change
      other-hcf: No change
      aadvice: No change
      hosp: Deterioration
      exp: Deterioration
      oth: missing
      # US billing (NUBC) discharge statuses
      1: Healing
      01: Healing
      06: Improvement
      62: Improvement
      03: No change
      04: No change
      07: No change
      63: No change
      65: No change
      02: Deterioration
      20: Deterioration
      50: Deterioration
      51: Deterioration

condition:
  table: Condition
  patient: subject.reference
  encounter: encounter.reference
  recorded: recordedDate
  exclude:
    refuted or entered in error:
      column: verificationStatus.coding[0].code
      codes: {refuted: yes, entered-in-error: yes}
      otherwise: no
  code: code.coding[system~icd].code
  system:
    column: code.coding[system~icd].system
    codes:
      http://hl7.org/fhir/sid/icd-9: icd9
      http://hl7.org/fhir/sid/icd-9-cm: icd9
      http://hl7.org/fhir/sid/icd-10: icd10
      http://hl7.org/fhir/sid/icd-10-cm: icd10
    otherwise: other
