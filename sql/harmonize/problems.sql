-- One entity's part of the hospital-side file: rejected rows, then values that could not be read.
select
    '{entity}' as entity,
    {label} as key,
    substr(verdict, length('rejected: ') + 1) as problem,
    null::varchar as field,
    null::varchar as value,
    1::bigint as rows
from {entity}
where verdict like 'rejected:%'
union all
select '{entity}', min(label), fault.kind, fault.field, fault.value, count(*)
from (
    select {label} as label, unnest(faults) as fault
    from {entity}
    where faults is not null and coalesce(verdict, '') not like 'excluded:%'
)
group by fault
