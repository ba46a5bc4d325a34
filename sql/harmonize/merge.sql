create table merge as
select
    * exclude (exclusion, fault),
    case
        when exclusion is not null then exclusion
        when fault is not null then fault
        when old is null or new is null then 'rejected: lacks one of its two patients'
        when old = new then 'excluded: merges a patient with itself'
    end as verdict
from (
    select m.* replace (coalesce(o.known, m.old) as old, coalesce(n.known, m.new) as new)
    from parsed_merge m
    left join respelled o on o.listed = m.old
    left join respelled n on n.listed = m.new
)
