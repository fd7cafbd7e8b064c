-- To NuGet, a part of a prerelease label is a number only if it fits a signed 32-bit integer.
-- This rewrites the stored sort keys of the versions that have a larger or a negative one.

CREATE FUNCTION pg_temp.reordered(key bytea) RETURNS bytea LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    place integer := 0;
    size integer;
    value numeric;
    word text;
    part bytea;
    result bytea;
BEGIN
    FOR release_number IN 1..4 LOOP
        place := place + 1 + get_byte(key, place);
    END LOOP;
    result := substr(key, 1, place);
    WHILE place < length(key) LOOP
        IF get_byte(key, place) = 1 THEN  -- A number: its size, its bytes, and the count of its digits.
            size := get_byte(key, place + 1) + 3;
            part := substr(key, place + 1, size);
            value := 0;
            FOR byte IN 2..size - 2 LOOP
                value := value * 256 + get_byte(part, byte);
            END LOOP;
            IF value >= 2147483648 THEN
                word := lpad(value::text, get_byte(part, size - 1), '0');
                part := '\x02'::bytea || convert_to(word, 'UTF8') || '\x00'::bytea;
            END IF;
        ELSIF get_byte(key, place) = 2 THEN  -- Text, ended by a zero.
            size := position('\x00'::bytea IN substr(key, place + 1));
            part := substr(key, place + 1, size);
            word := convert_from(substr(part, 2, size - 2), 'UTF8');
            value := CASE WHEN word ~ '^-[0-9]+$' THEN word END;
            IF value >= -2147483648 THEN
                part := '\x00'::bytea || substr(int8send(value::bigint + 2147483648), 5)
                    || set_byte('\x00'::bytea, 0, length(word));
            END IF;
        ELSE  -- The mark of a version with no label.
            size := 1;
            part := substr(key, place + 1, size);
        END IF;
        result := result || part;
        place := place + size;
    END LOOP;
    RETURN result;
END $$;

CREATE TEMP TABLE reordered_packages (package text COLLATE "C") ON COMMIT DROP;

WITH candidates AS MATERIALIZED (
    SELECT package, version_order FROM versions WHERE version ~ '[-.](-[0-9]+|[0-9]{10,})(\.|$)'
), rewritten AS (
    UPDATE versions v SET version_order = pg_temp.reordered(c.version_order) FROM candidates c
    WHERE (v.package, v.version_order) = (c.package, c.version_order)
    AND c.version_order <> pg_temp.reordered(c.version_order)
    RETURNING v.package
) INSERT INTO reordered_packages SELECT DISTINCT package FROM rewritten;

UPDATE arrivals SET version_order = pg_temp.reordered(version_order)
WHERE package IN (SELECT package FROM reordered_packages);

-- During a rebuild, a relicensing can be here before its versions are.
UPDATE relicensings SET after_order = pg_temp.reordered(after_order), before_order = pg_temp.reordered(before_order)
WHERE (after_order, before_order) <> (pg_temp.reordered(after_order), pg_temp.reordered(before_order));

UPDATE packages p SET (
    version_order, source_partition, listed, deleted, name, version, classification, license, signal, unknown_reason,
    lead
) = (
    SELECT version_order, source_partition, listed, deleted, name, version, classification, license, signal,
           unknown_reason, CASE WHEN classification = 'unknown' THEN CASE
               WHEN evidence ->> 'origin' = 'url' THEN left(evidence ->> 'location', 600)
               ELSE 'sha256:' || left(evidence ->> 'sha256', 64) END END
    FROM versions v WHERE v.package = p.package ORDER BY deleted, listed DESC, version_order DESC LIMIT 1
) WHERE package IN (SELECT package FROM reordered_packages);

-- Their versions may have other neighbours now, so the sink compares them again.
INSERT INTO unsettled SELECT package, '', '\xff' FROM reordered_packages
ON CONFLICT (package) DO UPDATE SET low = excluded.low, high = excluded.high;

DROP FUNCTION pg_temp.reordered;
