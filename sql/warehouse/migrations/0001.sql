create schema wardflow; -- the catalogue
create schema stored;   -- the tables behind the datasets' views, which are in public

-- Roles belong to the whole server, so their names start with the database's. That is fixed here,
-- so that a backup can be restored under another name.
do $$
begin
    execute format(
        'create function wardflow.role_name(kind text) returns text language sql immutable '
        'return %L || kind',
        left(current_database(), 50) || '_'
    );
end $$;

create table wardflow.sites (
    name text primary key,
    role text not null,
    ledger_mark text,
    key_fingerprint text
);

create view wardflow.own_sites as
    select name from wardflow.sites where role = session_user;

create table wardflow.versions (
    view_name text primary key,
    dataset text not null,
    version integer not null,
    layout jsonb not null, -- the method, the target, and each column's name and type
    unique (dataset, version)
);

create table wardflow.releases (
    site text not null references wardflow.sites,
    release_id text not null,
    view_name text not null references wardflow.versions,
    manifest json not null,
    loaded_at timestamptz not null default now(),
    row_count bigint not null,
    withdrawn_groups integer[] not null default '{}',
    withdrawn boolean not null default false,
    primary key (site, release_id)
);

create table wardflow.evaluations (
    id integer generated always as identity primary key,
    view_name text not null references wardflow.versions,
    contents text not null, -- digest of the releases that the view held
    evaluated_at timestamptz not null default now(),
    basis text not null,
    skipped text,
    model bytea,
    unique (view_name, contents)
);

create table wardflow.scores (
    evaluation integer not null references wardflow.evaluations,
    site text,       -- null in the score of the whole dataset
    release_id text, -- null in that score and in a whole site's
    row_count bigint not null,
    auc double precision,
    auc_low double precision,
    auc_high double precision,
    mcc double precision
);

alter table wardflow.sites enable row level security;
create policy read_all on wardflow.sites for select using (true);
create policy write_own on wardflow.sites for update using (role = session_user);

alter table wardflow.releases enable row level security;
create policy read_all on wardflow.releases for select using (true);
create policy write_own on wardflow.releases using (site in (table wardflow.own_sites));

-- Returns the view that has this layout, making it if the dataset has none. Sites may not create
-- tables, so it runs as the owner and accepts only known types.
create function wardflow.open_version(dataset_name text, wanted jsonb) returns text
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    chosen text;
    next_version integer;
    names text;
    definitions text;
begin
    select view_name into chosen from wardflow.versions -- with its columns in any order
    where dataset = dataset_name and layout @> wanted and layout <@ wanted;
    if found then
        return chosen;
    end if;

    lock table wardflow.versions in share row exclusive mode;
    select view_name into chosen from wardflow.versions
    where dataset = dataset_name and layout @> wanted and layout <@ wanted;
    if found then -- another site made it while this one waited for the lock
        return chosen;
    end if;

    if dataset_name !~ '^[a-z][a-z0-9_]{0,49}$' or dataset_name ~ '_v\d+$' or exists (
        select from jsonb_array_elements(wanted -> 'columns') as c
        where coalesce(c ->> 'type', '')
            not in ('bigint', 'double precision', 'text', 'text[]', 'boolean', 'date')
    ) then
        raise exception 'invalid dataset name or column type';
    end if;

    select coalesce(max(version), 0) + 1 into next_version
    from wardflow.versions where dataset = dataset_name;
    chosen := dataset_name || case when next_version = 1 then '' else '_v' || next_version end;
    select string_agg(format('%I', c ->> 'name'), ', ' order by place),
           string_agg(format('%I %s', c ->> 'name', c ->> 'type'), ', ' order by place)
    into names, definitions
    from jsonb_array_elements(wanted -> 'columns') with ordinality as columns (c, place);

    -- Anonymized rows repeat, so each distinct row is stored once and the view repeats it.
    execute format($ddl$
        create table stored.%1$I (
            site text not null, release_id text not null, group_id integer not null, %2$s,
            copies integer not null check (copies > 0)
        );
        alter table stored.%1$I enable row level security;
        create policy read_all on stored.%1$I for select using (true);
        create policy write_own on stored.%1$I using (site in (table wardflow.own_sites));
        create view public.%1$I as
            select site, release_id, group_id, %3$s
            from stored.%1$I, unnest(array_fill(0, array[copies])) as repeats (copies_index);
        grant select on stored.%1$I, public.%1$I to %4$I;
        grant insert, delete on stored.%1$I to %5$I;
    $ddl$, chosen, definitions, names, wardflow.role_name('analyst'), wardflow.role_name('site'));
    insert into wardflow.versions values (chosen, dataset_name, next_version, wanted);
    return chosen;
end $$;

do $$
declare
    kind text;
begin
    foreach kind in array array['analyst', 'site', 'evaluator'] loop
        if not exists (select from pg_roles where rolname = wardflow.role_name(kind)) then
            execute format('create role %I', wardflow.role_name(kind));
        end if;
    end loop;
    execute format($grants$
        revoke create on schema public from public;
        revoke all on function wardflow.open_version from public;
        grant %1$I to %2$I, %3$I, current_user;
        grant usage on schema public, wardflow, stored to %1$I;
        grant select on all tables in schema wardflow to %1$I;
        grant execute on function wardflow.open_version to %2$I;
        grant update (ledger_mark, key_fingerprint) on wardflow.sites to %2$I;
        grant insert, update (row_count, withdrawn_groups, withdrawn) on wardflow.releases to %2$I;
        grant insert, update (model) on wardflow.evaluations to %3$I;
        grant insert on wardflow.scores to %3$I;
        grant select on public.wardflow_warehouse_format to %1$I;
    $grants$,
        wardflow.role_name('analyst'), wardflow.role_name('site'), wardflow.role_name('evaluator'));
end $$;
