create table death as
select
    * exclude (exclusion, fault),
    case
        when exclusion is not null then exclusion
        when fault is not null then fault
        when patient is null then 'rejected: has no patient'
        when date is null then 'rejected: has no date'
        when date > $as_of then 'excluded: after the as-of date'
    end as verdict
from parsed_death
