create table condition as
with linked as (
    select
        c.* replace (
            coalesce(c.patient, e.patient) as patient,
            coalesce(c.recorded, e.admitted) as recorded,
            -- Typed on a Greek keyboard, a code may begin with the Latin letter's twin.
            translate(upper(c.code), 'ΑΒΕΖΗΙΚΜΝΟΡΤΥΧ, ', 'ABEZHIKMNOPTYX.') as code
        ),
        e.verdict as encounter_verdict
    from parsed_condition c
    left join (from encounter where not is_copy) e on e.key = c.encounter
),

categorized as (
    select
        c.* replace (coalesce(s.patient, c.patient) as patient),
        nullif(case
            when system = 'icd10' then regexp_extract(code, '^([A-Z]\d[0-9A-Z])([.\d].*|[A-Z*†+-]*\d*)$', 1)
            -- Stored as a number, 038.9 has become 38.9.
            when regexp_matches(code, '^\d\d?\.\d*$')
                or ($zeros_dropped and regexp_matches(code, '^\d\d?$'))
                then lpad(split_part(code, '.', 1), 3, '0')
            else regexp_extract(code, '^(\d{3}|V\d\d|E\d{3})\.?\d{0,2}$', 1)
        end, '') as category
    from linked c
    left join survivor s on s.old = c.patient
)

select
    c.key,
    c.patient,
    c.encounter,
    c.recorded,
    upper(c.system) || '_' || c.category as category,
    case
        when c.system in ('icd9', 'icd10') and c.code is not null and c.category is null
            then [{'field': 'code', 'kind': 'unreadable value', 'value': c.code}]
        else c.faults
    end as faults,
    case
        when c.exclusion is not null then c.exclusion
        when c.recorded > $as_of then 'excluded: after the as-of date'
        when opted_out(c.patient) then 'excluded: patient opted out'
        when p.verdict like 'excluded:%' then 'excluded: its patient is excluded'
        when list_contains($voiding, c.encounter_verdict) then 'excluded: its encounter is excluded'
        when c.fault is not null then c.fault
        when c.system is null or c.system = 'other' then 'excluded: not coded in ICD-9 or ICD-10'
        when c.code is null then 'excluded: has no code'
        when c.category is null then 'rejected: not a code of its system'
        when c.patient is null or (p.key is null and $has_patient_table)
            then 'rejected: has no patient'
        when p.verdict is not null then 'rejected: its patient is rejected'
    end as verdict
from categorized c
left join (from patient where not is_copy) p on p.key = c.patient
