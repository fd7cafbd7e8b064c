-- The last record for each key of the projects topic, but for the removed.
CREATE TABLE projects (
    id            integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name          text COLLATE "C" NOT NULL UNIQUE,
    owner         text,
    commit        text,
    recorded_at   timestamptz NOT NULL,
    record_offset bigint NOT NULL,
    policy        text[] NOT NULL,
    gaps          jsonb NOT NULL
);

-- Each distinct thing that some project uses. Two projects share a row unless their copies say different things.
CREATE TABLE used (
    id            integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    digest        uuid NOT NULL UNIQUE,
    package       text COLLATE "C" NOT NULL,
    version_order bytea,  -- Null for a range
    version       text,
    purl          text COLLATE "C" NOT NULL,
    private       boolean NOT NULL,
    finding       jsonb
);

CREATE INDEX used_by_package ON used (package, version_order);

-- No foreign keys: they would double the cost of a record, and one module writes all three tables.
CREATE TABLE uses (
    project     integer NOT NULL,
    used        integer NOT NULL,
    development boolean NOT NULL,
    direct      boolean,
    PRIMARY KEY (project, used)
);

CREATE INDEX uses_by_used ON uses (used);

-- The rows of `used` whose verdict may have moved.
CREATE TABLE unjudged (used integer NOT NULL);

CREATE TABLE used_verdicts (
    used    integer PRIMARY KEY REFERENCES used ON DELETE CASCADE,
    terms   text COLLATE "C" NOT NULL,  -- Equal for two verdicts that no policy tells apart, but by name
    verdict jsonb NOT NULL
);

CREATE INDEX used_verdicts_by_terms ON used_verdicts USING hash (terms);

-- A project's outcome. It is out of date unless it is of today and of the project's record.
CREATE TABLE standings (
    project       integer PRIMARY KEY REFERENCES projects ON DELETE CASCADE,
    record_offset bigint NOT NULL,
    judged_on     date,  -- Null once a verdict has moved
    judged_at     timestamptz NOT NULL,
    passed        boolean NOT NULL,
    packages      integer NOT NULL,
    denied        integer NOT NULL,
    warned        integer NOT NULL,
    excepted      integer NOT NULL,
    next_expiry   date,
    entries       jsonb NOT NULL
);

-- The alerts topic. A row is written with its record in the outbox, and gets its offset when the sink reads that back.
CREATE TABLE alerts (
    id           text COLLATE "C" NOT NULL,
    revision     integer NOT NULL,
    kind         text NOT NULL,
    quiet        boolean NOT NULL,
    topic_offset bigint,
    record       jsonb NOT NULL,
    PRIMARY KEY (id, revision)
);

CREATE INDEX alerts_in_order ON alerts (topic_offset) WHERE NOT quiet;
CREATE INDEX live_relicensings ON relicensings (found_at) WHERE live;

CREATE VIEW project_packages AS
SELECT p.name AS project, p.owner, d.purl, d.package, d.version, d.private, u.direct,
       CASE WHEN u.development THEN 'development' ELSE 'runtime' END AS scope,
       v.verdict ->> 'classification' AS classification, v.verdict ->> 'license' AS license
FROM projects p JOIN uses u ON u.project = p.id JOIN used d ON d.id = u.used LEFT JOIN used_verdicts v ON v.used = d.id;
