create table icu_stay as
select
    i.* exclude (exclusion, fault),
    -- An ICU stay that was never closed ended with its encounter at the latest.
    greatest(
        1, coalesce(case when i.ended <= $as_of then i.ended end, e.discharged) - i.started
    ) as days,
    case
        when i.exclusion is not null then i.exclusion
        when i.started > $as_of then 'excluded: after the as-of date'
        when e.verdict is not null then 'excluded: its encounter is not used'
        when i.fault is not null then i.fault
        when e.key is null then 'rejected: has no encounter'
        when i.started is null then 'rejected: has no start date'
        when i.ended < i.started or (i.ended = i.started and i.ended_at < i.started_at)
            then 'rejected: ends before it begins'
    end as verdict,
    false as is_copy
from parsed_icu_stay i
left join (from encounter where not is_copy) e on e.key = i.encounter
