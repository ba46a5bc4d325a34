-- Patients and encounters appear only as 64-bit keyed hashes.
create schema ledger;

create table ledger.site (
    only_row boolean primary key default true check (only_row),
    name text not null,
    key_fingerprint text not null
);

create table ledger.runs (
    id integer generated always as identity primary key,
    dataset text not null,
    night date not null,
    options json not null default '{}',
    started_at timestamptz not null default now(),
    outcome text not null default 'running',
    message text not null default '',
    as_of date,
    policy_digest text,
    mapping_digest text,
    tally json,
    findings json not null default '[]',
    release_id text
);
create index on ledger.runs (dataset, id);

create table ledger.releases (
    number integer generated always as identity primary key,
    id text not null unique,
    dataset text not null,
    run_id integer not null references ledger.runs,
    night date not null,
    created_at timestamptz not null default now(),
    state text not null check (state in (
        'blocked', 'waiting', 'approved', 'rejected', 'void',
        'loading', 'loaded', 'withdrawn', 'replaced'
    )),
    policy_digest text not null,
    mapping_digest text not null,
    replaces_earlier boolean not null,
    has_record_keys boolean not null,
    table_rows bigint not null,
    holds json not null,
    shared_patients json not null,
    manifest json not null,
    yardsticks text,
    review json not null
);
create unique index one_open_release on ledger.releases (dataset)
    where state in ('waiting', 'approved', 'loading');

-- One row per source encounter in a release. It has no index or foreign key because it is written
-- and read in bulk, where they would triple the time.
create table ledger.members (
    release integer not null,
    group_id integer not null,
    encounter bigint not null,
    patient bigint not null,
    content bigint, -- digest of the record's values, on its first encounter only
    revised bigint  -- the same as last seen in the source, once that has changed
);

create table ledger.withdrawn_groups (
    release integer not null references ledger.releases,
    group_id integer not null,
    primary key (release, group_id)
);

-- When each pooled or recently released record was first seen.
create table ledger.arrivals (
    dataset text not null,
    encounter bigint not null,
    night date not null
);

create table ledger.erased (patient bigint primary key);

-- Unreleased encounters with their patients, to recognize those patients after a merge.
create table ledger.watched (
    dataset text not null,
    pairs bytea not null -- two little-endian hashes each
);
alter table ledger.watched alter pairs set storage external; -- hashes do not compress

create table ledger.merges (
    dataset text not null,
    old bigint not null,
    patient bigint not null
);

create table ledger.audit (
    id integer generated always as identity primary key,
    -- The warehouse remembers the latest token, which exposes a ledger restored from a backup.
    token uuid not null default gen_random_uuid(),
    at timestamptz not null default clock_timestamp(),
    actor text not null,
    action text not null,
    dataset text,
    release_id text,
    content_hash text,
    comment text not null default ''
);

create function ledger.refuse_change() returns trigger language plpgsql as $$
begin
    raise exception 'the audit trail is append-only';
end $$;

create trigger append_only before update or delete or truncate on ledger.audit
    for each statement execute function ledger.refuse_change();
