-- Keys of merges and deaths that match a patient only loosely. Unmatched, they would do nothing.
create table respelled as
select listed.key as listed, min(known.key) as known
from (select distinct * from ({listed})) listed (key)
join ({known}) known (key) on loosely(known.key) = loosely(listed.key)
group by listed.key
having not bool_or(known.key = listed.key)
