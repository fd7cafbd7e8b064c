-- What a running stage knows of its servers and sources: a list of findings, each named after the gate that shows it.
ALTER TABLE runs ADD COLUMN findings jsonb NOT NULL DEFAULT '[]';
