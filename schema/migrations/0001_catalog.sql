-- Commit and upload times are in units of 100 ns since 1970: timestamptz would lose the seventh digit.

CREATE TABLE versions (
    state_commit     bigint  NOT NULL,
    created          bigint  NOT NULL,
    verdict_commit   bigint  NOT NULL,
    first_commit     bigint  NOT NULL,
    source_offset    bigint  NOT NULL,
    rules_offset     bigint  NOT NULL,
    source_partition integer NOT NULL,
    revision         integer NOT NULL,
    documents        smallint NOT NULL,
    listed           boolean NOT NULL,
    deleted          boolean NOT NULL,
    live             boolean NOT NULL,
    package          text COLLATE "C" NOT NULL,
    version_order    bytea NOT NULL,
    name             text NOT NULL,
    version          text NOT NULL,
    classification   text NOT NULL CHECK (classification IN ('open_source', 'proprietary', 'unknown')),
    license          text,
    signal           text NOT NULL,
    reasoning        text NOT NULL,
    flags            text[] NOT NULL,
    unknown_reason   text,
    evidence         jsonb,
    PRIMARY KEY (package, version_order)
) WITH (fillfactor = 90);

-- Each package's latest version: the highest listed one, else the highest unlisted, else the highest deleted.
CREATE TABLE packages (
    package          text COLLATE "C" PRIMARY KEY,
    version_order    bytea NOT NULL,
    source_partition integer NOT NULL,
    listed           boolean NOT NULL,
    deleted          boolean NOT NULL,
    name             text NOT NULL,
    version          text NOT NULL,
    classification   text NOT NULL,
    license          text,
    signal           text NOT NULL,
    unknown_reason   text,
    -- For an unknown, what to curate: a URL, or 'sha256:' and a text's hash.
    lead             text COLLATE "C",
    -- A digest of the terms that all its versions have had, or null once two differed. Only then can it be relicensed.
    sole_terms       uuid
) WITH (fillfactor = 80);

CREATE INDEX packages_by_lead ON packages (lead) WHERE lead IS NOT NULL;

CREATE TABLE leaves (
    source_partition integer NOT NULL,
    source_offset    bigint  NOT NULL,
    leaf             jsonb   NOT NULL,
    PRIMARY KEY (source_partition, source_offset)
);

-- The last few verdicts to arrive, which spares `versions` an index on time.
CREATE TABLE arrivals (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    package       text COLLATE "C" NOT NULL,
    version_order bytea NOT NULL,
    at            timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE spdx_licenses (
    id           text PRIMARY KEY,
    name         text NOT NULL,
    osi_approved boolean NOT NULL,
    fsf_libre    boolean,
    deprecated   boolean NOT NULL,
    list_version text NOT NULL
);

-- The last record for each key of the rules topic.
CREATE TABLE rules (
    key          text PRIMARY KEY,
    rules_offset bigint NOT NULL,
    record       jsonb NOT NULL
);

CREATE FUNCTION ticks_to_time(ticks bigint) RETURNS timestamptz LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN to_timestamp(ticks / 10 / 1e6::float8);

CREATE VIEW package_versions AS
SELECT v.package, v.name, v.version, v.version_order, v.classification, v.license, v.signal, v.reasoning, v.flags,
       v.unknown_reason, v.evidence, v.listed, v.deleted,
       CASE WHEN v.created > 0 THEN ticks_to_time(v.created) END AS published_at,
       ticks_to_time(v.state_commit) AS committed_at, l.leaf
FROM versions v LEFT JOIN leaves l USING (source_partition, source_offset);

CREATE VIEW latest_versions AS
SELECT v.* FROM packages p JOIN package_versions v USING (package, version_order) WHERE NOT p.deleted;
