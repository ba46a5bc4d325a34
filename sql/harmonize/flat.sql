create table flat as
select
    f.* exclude (exclusion, fault) replace (coalesce(s.patient, f.patient) as patient),
    case
        when f.exclusion is not null then f.exclusion
        when f.date > $as_of then 'excluded: after the as-of date'
        when opted_out(coalesce(s.patient, f.patient)) then 'excluded: patient opted out'
        when f.fault is not null then f.fault
        when f.key is null then 'rejected: has no key'
        when f.patient is null and $has_patients then 'rejected: has no patient'
    end as verdict,
    false as is_copy
from parsed_flat f
left join survivor s on s.old = f.patient
