-- A piece is the part of a group that shares its released values. If each group is one piece and
-- each piece has k rows, then so has every class.
select
    coalesce(sum(size), 0)::bigint as row_count,
    count(distinct group_id) as groups,
    count(*) as pieces,
    min(size) as smallest
from (
    select group_id, sum(copies) as size
    from staged
    group by group_id, {released_values}
) as pieces
