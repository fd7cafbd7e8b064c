-- Counts of what is not deleted, kept by triggers so that no page scans `versions` or `packages`.
-- Each partition has its own rows, so two sinks never wait for each other: sum over them.

CREATE TABLE tallies (
    source_partition integer NOT NULL,
    scope            text NOT NULL CHECK (scope IN ('version', 'package')),
    classification   text NOT NULL,
    signal           text NOT NULL,
    unknown_reason   text NOT NULL,  -- '' for none
    license          text NOT NULL,  -- '' for none
    year             integer NOT NULL,  -- Of the upload; 0 where unknown, and for packages
    count            bigint NOT NULL,
    PRIMARY KEY (scope, source_partition, classification, signal, unknown_reason, license, year)
) WITH (fillfactor = 50);

CREATE TABLE lead_tallies (
    source_partition integer NOT NULL,
    lead             text COLLATE "C" NOT NULL,
    count            bigint NOT NULL,
    PRIMARY KEY (lead, source_partition)
) WITH (fillfactor = 70);

CREATE FUNCTION tally() RETURNS trigger LANGUAGE plpgsql AS $$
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
               left(coalesce(license, ''), 300), %s, sum(step)
        FROM (%s) moved WHERE NOT deleted GROUP BY 1, 3, 4, 5, 6, 7 HAVING sum(step) <> 0
        ON CONFLICT ON CONSTRAINT tallies_pkey DO UPDATE SET count = t.count + excluded.count
    $sql$, scope, CASE scope WHEN 'package' THEN '0' ELSE
        $year$CASE WHEN created > 0 THEN date_part('year', ticks_to_time(created) AT TIME ZONE 'UTC') ELSE 0 END$year$
    END, moved);
    IF scope = 'package' THEN
        EXECUTE format($sql$
            INSERT INTO lead_tallies AS t
            SELECT source_partition, lead, sum(step)
            FROM (%s) moved WHERE NOT deleted AND lead IS NOT NULL GROUP BY 1, 2 HAVING sum(step) <> 0
            ON CONFLICT ON CONSTRAINT lead_tallies_pkey DO UPDATE SET count = t.count + excluded.count
        $sql$, moved);
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER tally_inserts AFTER INSERT ON versions REFERENCING NEW TABLE AS new_rows
    EXECUTE FUNCTION tally('version');
CREATE TRIGGER tally_updates AFTER UPDATE ON versions REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows
    EXECUTE FUNCTION tally('version');
CREATE TRIGGER tally_deletes AFTER DELETE ON versions REFERENCING OLD TABLE AS old_rows
    EXECUTE FUNCTION tally('version');
CREATE TRIGGER tally_inserts AFTER INSERT ON packages REFERENCING NEW TABLE AS new_rows
    EXECUTE FUNCTION tally('package');
CREATE TRIGGER tally_updates AFTER UPDATE ON packages REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows
    EXECUTE FUNCTION tally('package');
CREATE TRIGGER tally_deletes AFTER DELETE ON packages REFERENCING OLD TABLE AS old_rows
    EXECUTE FUNCTION tally('package');
