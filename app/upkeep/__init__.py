"""Running the stages: supervision, audit, health and the replays that fall due."""
