-- In the order that stays are formed in. Keys sort alike whether a source types them or not.
select
    e.* exclude (faults, verdict, is_copy, admitted_at, died, icu, death_date, age)
    replace (e.key::varchar as key, e.patient::varchar as patient),
    case when e.age > 89 then 90 when e.age < 0 then 0 else e.age end as age,
    coalesce(e.died or e.death_date <= e.discharged, false) as died,
    i.days is not null or e.icu as icu,
    coalesce(i.days, 0)::integer as icu_days
from encounter e
left join (
    select encounter, sum(days) as days from icu_stay where verdict is null group by all
) i on i.encounter = e.key
where e.verdict is null
order by
    try_cast(e.patient as bigint), e.patient,
    e.admitted, e.admitted_at nulls first,
    try_cast(e.key as bigint), e.key
