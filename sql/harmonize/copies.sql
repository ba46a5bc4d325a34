-- Of the rows under one key, one counts: a usable one first, whatever order the source has.
update {entity}
set verdict = copies.verdict, is_copy = true
from (
    select
        rowid as id,
        row_number() over same_key as place,
        case
            when content = first(content) over same_key then 'excluded: repeated row'
            else coalesce(verdict, '{conflict}')
        end as verdict
    from (
        select rowid, *, row({content})::varchar as content
        from {entity}
        where {key} in (select {key} from {entity} group by all having count(*) > 1)
    )
    window same_key as (partition by {key} order by verdict is not null, {preferred} content)
) copies
where {entity}.rowid = copies.id and copies.place > 1
