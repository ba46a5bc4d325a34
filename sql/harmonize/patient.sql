-- A verdict says why a row is not used. Parsed rows bring two: `exclusion` from the mapping's own
-- rules, and `fault` for a value that the row needs and that cannot be read.
create table patient as
select
    p.* exclude (exclusion, fault),
    case
        when p.exclusion is not null then p.exclusion
        when p.fault is not null then p.fault
        when p.key is null then 'rejected: has no key'
        when p.key in (select old from survivor) then 'excluded: merged into another patient'
    end as verdict,
    false as is_copy
from parsed_patient p
