create table opt_out as
select
    o.* exclude (exclusion, fault) replace (coalesce(s.patient, o.patient) as patient),
    case
        when o.exclusion is not null then o.exclusion
        when o.patient is null then 'rejected: has no patient'
    end as verdict
from parsed_opt_out o
left join survivor s on s.old = o.patient
