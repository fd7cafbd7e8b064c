-- When all of a package's versions were last fetched. `listings` forgets that after a few minutes.
CREATE TABLE histories (
    package    text COLLATE "C" PRIMARY KEY,
    fetched_at timestamptz NOT NULL
);

INSERT INTO histories SELECT package, checked_at FROM listings WHERE scope = 'all';

CREATE FUNCTION note_history() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO histories VALUES (NEW.package, NEW.checked_at)
    ON CONFLICT (package) DO UPDATE SET fetched_at = excluded.fetched_at;
    RETURN NULL;
END $$;

CREATE TRIGGER note_history AFTER INSERT OR UPDATE ON listings
FOR EACH ROW WHEN (NEW.scope = 'all') EXECUTE FUNCTION note_history();
