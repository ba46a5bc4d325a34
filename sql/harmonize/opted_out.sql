-- A list kept by hand may spell 007 as 7, or in another case. In doubt, the patient has opted out.
create macro loosely(key) as ltrim(lower(key::varchar), '0');

create table refusal as
with listed as (select loosely(patient) as spelling from opt_out where verdict is null)
from listed
union
select loosely(patient) from survivor where loosely(old) in (from listed);

create macro opted_out(key) as loosely(key) in (from refusal)
