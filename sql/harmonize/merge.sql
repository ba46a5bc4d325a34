create table merge as
select
    * exclude (exclusion, fault),
    case
        when exclusion is not null then exclusion
        when fault is not null then fault
        when old is null or new is null then 'rejected: lacks one of its two patients'
        when old = new then 'excluded: merges a patient with itself'
    end as verdict
from parsed_merge
