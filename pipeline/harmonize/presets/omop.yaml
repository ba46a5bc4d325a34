# The OMOP Common Data Model, 5.3 and 5.4. No vocabulary tables are needed.
# For a research extract, add `closed: true`. For the ICU columns, add an icu_stay section that
# reads your ICU rows of visit_detail.
format: 1
description: OMOP CDM 5.3 and 5.4

patient:
  table: person
  key: person_id
  sex:
    column: gender_concept_id
    codes: {8532: Female, 8507: Male, 8521: Other, 8570: Other, 8551: missing, 0: missing}
  birth_year: year_of_birth
  birth_month: month_of_birth
  birth_day: day_of_birth

death:
  table: death
  patient: person_id
  date: death_date

encounter:
  table: visit_occurrence
  key: visit_occurrence_id
  patient: person_id
  admitted: visit_start_date
  discharged: visit_end_date
  inpatient:
    column: visit_concept_id
    codes:
      9201: yes  # inpatient visit
      262: yes  # emergency room and inpatient visit
    otherwise: no
  died:
    column: [discharged_to_concept_id, discharge_to_concept_id]  # 5.4, 5.3
    codes: {4216643: yes}
    otherwise: no
  # OMOP records no clinical outcome. Where the patient went stands in for it.
  outcome:
    column: [discharged_to_concept_id, discharge_to_concept_id]
    codes:
      8536: Healing  # home
      581476: Improvement  # home visit
      38004285: Improvement  # rehabilitation hospital
      8920: Improvement  # inpatient rehabilitation facility
      8863: No change  # skilled nursing facility
      8676: No change  # nursing facility
      38004277: No change  # long-term care hospital
      8971: No change  # inpatient psychiatric facility
      40482021: No change  # against medical advice
      44814693: No change  # absent without leave
      4021968: No change  # self-discharge
      8717: Deterioration  # another hospital
      38004279: Deterioration  # acute care hospital
      8546: Deterioration  # hospice
      4216643: Deterioration  # died
      0: missing

# The source code's system is told from its concept id and its shape. If you have the vocabulary,
# join concept on condition_source_concept_id and map its vocabulary_id instead.
condition:
  query: |
    select
      person_id, condition_start_date, condition_source_value,
      case
        when cast(condition_source_concept_id as integer) between 44819000 and 44838999 then 'icd9'
        when cast(condition_source_concept_id as integer) < 2000000000
          and substr(condition_source_value, 1, 1) between 'A' and 'Z'
          and substr(condition_source_value, 2, 1) between '0' and '9'
          and (cast(condition_source_concept_id as integer) > 0
            or substr(condition_source_value, 1, 1) not in ('E', 'V')) then 'icd10'
        else 'other'
      end as code_system
    from condition_occurrence
  patient: person_id
  recorded: condition_start_date
  code: condition_source_value
  system: code_system
