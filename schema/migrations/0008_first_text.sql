-- Minus the ticks at which the event's licence link was read, so that the first text ranks highest.
-- The default is the lowest rank. A verdict record with no such time gets it too, so a rebuild gives the same rows.
ALTER TABLE versions ADD COLUMN read_rank bigint NOT NULL DEFAULT -9223372036854775807;
