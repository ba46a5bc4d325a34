comment on schema public is 'A simulated hospital. None of its patients is real.';

create table simulation (
    notice text not null default 'Simulated data. None of these patients is real.',
    seed bigint not null,
    stays bigint not null,
    first_night date not null,
    nights integer not null
);

create table patients (
    patient_id bigint not null,
    record_number text not null,
    given_name text not null,
    family_name text not null,
    birth_date date not null,
    sex_f smallint not null,
    sex_m smallint not null,
    died_on date,
    merged_into bigint
);

-- Without constraints, like the feed tables of many hospitals: some rows repeat or are wrong.
create table encounters (
    encounter_id bigint not null,
    patient_id bigint,
    kind text not null,
    ward text not null,
    admitted_at timestamp not null,
    discharged_at timestamp,
    outcome text
);

create table icu_stays (encounter_id bigint not null, entered_at timestamp not null, left_at timestamp);
create table diagnoses (encounter_id bigint not null, patient_id bigint, icd9_code text not null);
create table opt_outs (patient_id bigint not null, received_on date not null);
