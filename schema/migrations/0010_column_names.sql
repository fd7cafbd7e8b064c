-- For an unknown, what to curate: a URL, or 'sha256:' and a text's hash.
ALTER TABLE packages RENAME lead TO unknown_document;
ALTER INDEX packages_by_lead RENAME TO packages_by_unknown_document;
ALTER TABLE lead_tallies RENAME TO unknown_document_tallies;
ALTER TABLE unknown_document_tallies RENAME lead TO unknown_document;
ALTER INDEX lead_tallies_pkey RENAME TO unknown_document_tallies_pkey;

-- A digest of the terms that all its versions have had, or null once two differed. Only then can it be relicensed.
ALTER TABLE packages RENAME sole_terms TO unchanged_terms_digest;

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
               left(coalesce(license, ''), 300), %s, sum(step)
        FROM (%s) moved WHERE NOT deleted GROUP BY 1, 3, 4, 5, 6, 7 HAVING sum(step) <> 0
        ON CONFLICT ON CONSTRAINT tallies_pkey DO UPDATE SET count = t.count + excluded.count
    $sql$, scope, CASE scope WHEN 'package' THEN '0' ELSE
        $year$CASE WHEN created > 0 THEN date_part('year', ticks_to_time(created) AT TIME ZONE 'UTC') ELSE 0 END$year$
    END, moved);
    IF scope = 'package' THEN
        EXECUTE format($sql$
            INSERT INTO unknown_document_tallies AS t
            SELECT source_partition, unknown_document, sum(step)
            FROM (%s) moved WHERE NOT deleted AND unknown_document IS NOT NULL
            GROUP BY 1, 2 HAVING sum(step) <> 0
            ON CONFLICT ON CONSTRAINT unknown_document_tallies_pkey DO UPDATE SET count = t.count + excluded.count
        $sql$, moved);
    END IF;
    RETURN NULL;
END $$;
