-- What was fetched on demand from nuget.org's listing of a package, and when.
CREATE TABLE listings (
    package    text COLLATE "C" NOT NULL,
    scope      text NOT NULL,  -- 'all', 'latest' or one version
    checked_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (package, scope)
);
