-- Each version of each dataset, with a digest of what it holds now.
select
    view_name,
    dataset,
    version,
    sum(row_count) as row_count,
    md5(string_agg(concat_ws(' ', site, release_id, row_count), ',' order by site, release_id))
        as contents,
    (array_agg(manifest order by loaded_at desc))[1] as manifest
from wardflow.versions
join wardflow.releases using (view_name)
group by view_name
order by dataset, version
