-- A version is compared with the last known one below it, so the sink compares again the packages in which
-- an unknown version follows a known one. Each of those has a relicensing to that version.
INSERT INTO unsettled SELECT DISTINCT package, ''::bytea, '\xff'::bytea FROM relicensings
WHERE NOT withdrawn AND record #>> '{after,classification}' = 'unknown'
ON CONFLICT (package) DO UPDATE SET low = excluded.low, high = excluded.high;
