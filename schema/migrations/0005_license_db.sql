-- External licence databases. Names are normalised; versions and licences stand as the source gave them.

-- One licence of one version. Rows are only ever added.
CREATE TABLE license_db_versions (
    purl_type text NOT NULL,
    name      text NOT NULL,
    version   text NOT NULL,
    term      text NOT NULL
);

-- A key of the four texts would double the table's size. The first hash finds a package's rows, the second tells them apart.
CREATE UNIQUE INDEX license_db_versions_key ON license_db_versions (
    hashtextextended(name, 0),
    (('x' || left(md5(purl_type || E'\n' || name || E'\n' || version || E'\n' || term), 16))::bit(64)::bigint)
);

-- The newest record of a whole package.
CREATE TABLE license_db_packages (
    purl_type text COLLATE "C" NOT NULL,
    name      text COLLATE "C" NOT NULL,
    rank      bigint[] NOT NULL,
    record    jsonb NOT NULL,
    PRIMARY KEY (purl_type, name)
);

-- The verdict on each distinct licence, which is all that a replay rewrites.
CREATE TABLE license_db_terms (
    term           text PRIMARY KEY,
    classification text NOT NULL CHECK (classification IN ('open_source', 'proprietary', 'unknown')),
    license        text,
    flags          text[] NOT NULL,
    generation     numeric[] NOT NULL
);

-- The rows of the first two tables, so that nothing has to scan them.
CREATE TABLE license_db_tallies (
    holds     text NOT NULL CHECK (holds IN ('versions', 'packages')),
    purl_type text NOT NULL,
    count     bigint NOT NULL,
    PRIMARY KEY (holds, purl_type)
) WITH (fillfactor = 50);
