-- `basis` names the lookups that a verdict rests on, and `digest` the verdict with them. 0 is unknown.
ALTER TABLE versions ADD COLUMN basis bigint NOT NULL DEFAULT 0, ADD COLUMN digest bigint NOT NULL DEFAULT 0;

CREATE INDEX versions_by_basis ON versions (basis);

CREATE TABLE bases (
    basis bigint PRIMARY KEY,
    keys  integer[] NOT NULL
);

CREATE INDEX bases_by_key ON bases USING gin (keys);

-- 'matches' is now the versions that rest on one of `keys`, beside `packages`. 'differing' judges every version, and
-- publishes the verdicts that differ. Of the licence database, both publish the slices that have one of `terms`.
-- `published` has the ends of the verdict topics when the replay began.
ALTER TABLE replays
    DROP CONSTRAINT replays_scope_check,
    ADD CHECK (scope IN ('packages', 'matches', 'differing', 'all')),
    ALTER COLUMN overrides SET DEFAULT '[]',
    ADD COLUMN keys integer[] NOT NULL DEFAULT '{}',
    ADD COLUMN terms text[] NOT NULL DEFAULT '{}',
    ADD COLUMN published jsonb NOT NULL DEFAULT '{}';

UPDATE replays SET scope = 'all', positions = '{}' WHERE scope = 'matches' AND finished_at IS NULL;

WITH ended AS (
    UPDATE replays SET finished_at = now() WHERE scope = 'packages' AND finished_at IS NULL RETURNING packages
)
INSERT INTO stale_packages SELECT DISTINCT unnest(packages) FROM ended ON CONFLICT DO NOTHING;
