-- npm, PyPI and Maven share NuGet's tables. Their `package` is the ecosystem in capitals, a colon and the folded name,
-- as in 'NPM:lodash'. A folded NuGet name has no capitals, so no two collide.

CREATE FUNCTION ecosystem_of(package text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN package COLLATE "C" >= 'A' AND package COLLATE "C" < '['
    THEN lower(split_part(package, ':', 1) COLLATE "C") ELSE 'nuget' END;

CREATE OR REPLACE VIEW package_versions AS
SELECT v.package, v.name, v.version, v.version_order, v.classification, v.license, v.signal, v.reasoning, v.flags,
       v.unknown_reason, v.evidence, v.listed, v.deleted,
       CASE WHEN v.created > 0 THEN ticks_to_time(v.created) END AS published_at,
       ticks_to_time(v.state_commit) AS committed_at, l.leaf
FROM versions v LEFT JOIN leaves l USING (source_partition, source_offset)
WHERE v.package < 'A' OR v.package >= '[';

CREATE VIEW release_versions AS
SELECT ecosystem_of(package) AS ecosystem, package, name, version, version_order, classification, license, signal,
       reasoning, flags, unknown_reason, evidence, listed, deleted,
       CASE WHEN created > 0 THEN ticks_to_time(created) END AS published_at,
       ticks_to_time(state_commit) AS observed_at
FROM versions WHERE package >= 'A' AND package < '[';

CREATE VIEW latest_releases AS
SELECT v.* FROM packages p JOIN release_versions v USING (package, version_order)
WHERE NOT p.deleted AND p.package >= 'A' AND p.package < '[';

-- The first record for each key of the tracked topic, and what the tracker has heard since.
CREATE TABLE tracked (
    package    text COLLATE "C" PRIMARY KEY,
    ecosystem  text NOT NULL,
    since      timestamptz NOT NULL,
    public     boolean NOT NULL,
    versions   text[],
    checked_at timestamptz NOT NULL,
    validator  text,
    tries      integer NOT NULL DEFAULT 0,  -- In a row, that left something undone
    retry_at   timestamptz,
    error      text
) WITH (fillfactor = 80);

CREATE INDEX tracked_by_check ON tracked (ecosystem, checked_at);
CREATE INDEX tracked_by_retry ON tracked (ecosystem, retry_at) WHERE retry_at IS NOT NULL;

ALTER TABLE tallies ADD COLUMN ecosystem text NOT NULL DEFAULT 'nuget', DROP CONSTRAINT tallies_pkey,
    ADD PRIMARY KEY (scope, source_partition, classification, signal, unknown_reason, license, year, ecosystem);
ALTER TABLE unknown_document_tallies ADD COLUMN ecosystem text NOT NULL DEFAULT 'nuget',
    DROP CONSTRAINT unknown_document_tallies_pkey, ADD PRIMARY KEY (unknown_document, source_partition, ecosystem);

CREATE OR REPLACE FUNCTION tally() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    scope text := TG_ARGV[0];
    moved text := CASE TG_OP
        WHEN 'INSERT' THEN 'SELECT *, 1 AS step FROM new_rows'
        WHEN 'DELETE' THEN 'SELECT *, -1 AS step FROM old_rows'
        ELSE 'SELECT *, 1 AS step FROM new_rows UNION ALL SELECT *, -1 FROM old_rows' END;
BEGIN
    EXECUTE format($sql$
        INSERT INTO tallies AS t
        SELECT source_partition, %L, classification, signal, coalesce(unknown_reason, ''),
               left(coalesce(license, ''), 300), %s, sum(step), ecosystem_of(package)
        FROM (%s) moved WHERE NOT deleted GROUP BY 1, 3, 4, 5, 6, 7, 9 HAVING sum(step) <> 0
        ON CONFLICT ON CONSTRAINT tallies_pkey DO UPDATE SET count = t.count + excluded.count
    $sql$, scope, CASE scope WHEN 'package' THEN '0' ELSE
        $year$CASE WHEN created > 0 THEN date_part('year', ticks_to_time(created) AT TIME ZONE 'UTC') ELSE 0 END$year$
    END, moved);
    IF scope = 'package' THEN
        EXECUTE format($sql$
            INSERT INTO unknown_document_tallies AS t
            SELECT source_partition, unknown_document, sum(step), ecosystem_of(package)
            FROM (%s) moved WHERE NOT deleted AND unknown_document IS NOT NULL
            GROUP BY 1, 2, 4 HAVING sum(step) <> 0
            ON CONFLICT ON CONSTRAINT unknown_document_tallies_pkey DO UPDATE SET count = t.count + excluded.count
        $sql$, moved);
    END IF;
    RETURN NULL;
END $$;
