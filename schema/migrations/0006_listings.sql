-- Packages whose latest version, or all of whose versions, were fetched on demand, and when.
CREATE TABLE listings (
    package    text COLLATE "C" NOT NULL,
    whole      boolean NOT NULL,
    checked_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (package, whole)
);
