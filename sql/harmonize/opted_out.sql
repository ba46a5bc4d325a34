-- In doubt, the patient has opted out.
create table refusal as
with listed as (select loosely(patient) as spelling from opt_out where verdict is null)
from listed
union
select loosely(patient) from survivor where loosely(old) in (from listed);

create macro opted_out(key) as loosely(key) in (from refusal)
