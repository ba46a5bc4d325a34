-- Tables and views, under the name that a query would use for each.
select
    case when pg_table_is_visible(c.oid) then '' else n.nspname || '.' end || c.relname as name,
    format('%I.%I', n.nspname, c.relname) as quoted
from pg_class c
join pg_namespace n on n.oid = c.relnamespace
where c.relkind in ('r', 'v', 'm', 'f', 'p')
    and n.nspname !~ '^pg_|^information_schema$'
order by name
