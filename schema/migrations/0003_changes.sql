-- Each relicensing as last announced. A withdrawn one stays, so that its revisions go on counting.
CREATE TABLE relicensings (
    package      text COLLATE "C" NOT NULL,
    after_order  bytea NOT NULL,
    before_order bytea NOT NULL,
    id           text COLLATE "C" NOT NULL,
    revision     integer NOT NULL,
    direction    text NOT NULL CHECK (direction IN ('tighter', 'looser', 'different')),
    live         boolean NOT NULL,
    withdrawn    boolean NOT NULL,
    published_at timestamptz NOT NULL,  -- When the later version was uploaded
    found_at     timestamptz NOT NULL,
    record       jsonb NOT NULL,
    PRIMARY KEY (package, after_order)
);

CREATE INDEX relicensings_by_date ON relicensings (published_at, id) WHERE NOT withdrawn;

-- Spans of versions whose pairs are compared once a replay or a rebuild has ended, not half-way through it.
CREATE TABLE unsettled (
    package text COLLATE "C" PRIMARY KEY,
    low     bytea NOT NULL,
    high    bytea NOT NULL
);

CREATE TABLE outbox (
    id    bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    topic text NOT NULL,
    key   bytea NOT NULL,
    value bytea NOT NULL
);
