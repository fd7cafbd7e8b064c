CREATE TABLE sink_offsets (
    topic       text NOT NULL,  -- Without the prefix
    partition   integer NOT NULL,
    topic_id    text NOT NULL,
    next_offset bigint NOT NULL,
    -- In a rebuild, the verdicts before `announced` have had their changes published,
    -- and pairs are compared once `rebuilt_at` is reached.
    announced   bigint NOT NULL DEFAULT 0,
    rebuilt_at  bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (topic, partition)
);

CREATE TABLE runs (
    id           uuid PRIMARY KEY,
    stage        text NOT NULL,
    host         text NOT NULL,
    pid          integer NOT NULL,
    status       text NOT NULL CHECK (status IN ('running', 'finished', 'failed')),
    started_at   timestamptz NOT NULL,
    heartbeat_at timestamptz NOT NULL,
    checked_at   timestamptz,
    ended_at     timestamptz,
    counts       jsonb NOT NULL,
    done         bigint NOT NULL,
    total        bigint NOT NULL,
    watermark    text,
    error        text
);

CREATE INDEX runs_by_stage ON runs (stage, started_at);

-- The last record for each key of the cursors topic.
CREATE TABLE cursors (
    name   text PRIMARY KEY,
    record jsonb NOT NULL
);

CREATE TABLE rejects (
    origin  text NOT NULL,
    stage   text NOT NULL,
    reason  text NOT NULL,
    package text,
    at      timestamptz NOT NULL,
    rejects_offset bigint PRIMARY KEY
);

CREATE INDEX rejects_by_time ON rejects (at);

CREATE TABLE replays (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- 'matches' is the events that an override of a URL or a text applies to, beside `packages`.
    -- With 'packages' and none listed, the row notes a generation that needed no replay.
    scope         text NOT NULL CHECK (scope IN ('packages', 'matches', 'all')),
    packages      text[] NOT NULL,
    overrides     jsonb NOT NULL,
    -- Whether its end brings every verdict up to its generation. A replay of chosen packages does not.
    complete      boolean NOT NULL,
    revision      integer NOT NULL,
    rules_offset  bigint NOT NULL,
    spdx          bytea,  -- Kept while it is the newest: compaction loses old lists
    ends          jsonb NOT NULL,  -- By 'topic/partition', as is `positions`
    positions     jsonb NOT NULL DEFAULT '{}',
    moves_before  jsonb NOT NULL,
    unknown_share float8,
    started_at    timestamptz NOT NULL DEFAULT now(),
    finished_at   timestamptz
);

-- Packages that may hold a verdict from older rules. '' stands for the licence database.
CREATE TABLE stale_packages (
    package text COLLATE "C" PRIMARY KEY
);

-- How many versions new rules have ever moved between classes. A replay reports the difference.
CREATE TABLE moves (
    source_partition integer NOT NULL,
    before           text NOT NULL,
    after            text NOT NULL,
    count            bigint NOT NULL,
    PRIMARY KEY (source_partition, before, after)
);

-- What nuget.org lacked when last asked. The version is '' for the whole package.
CREATE TABLE not_found (
    package    text COLLATE "C" NOT NULL,
    version    text NOT NULL,
    checked_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (package, version)
);

-- How far each consuming stage was behind when last measured.
CREATE TABLE lags (
    stage       text PRIMARY KEY,
    events      bigint NOT NULL,
    seconds     float8 NOT NULL,
    measured_at timestamptz NOT NULL
);
