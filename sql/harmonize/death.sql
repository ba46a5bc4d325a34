create table death as
select
    d.* exclude (exclusion, fault) replace (coalesce(r.known, d.patient) as patient),
    case
        when exclusion is not null then exclusion
        when fault is not null then fault
        when d.patient is null then 'rejected: has no patient'
        when date is null then 'rejected: has no date'
        when date > $as_of then 'excluded: after the as-of date'
    end as verdict
from parsed_death d
left join respelled r on r.listed = d.patient
