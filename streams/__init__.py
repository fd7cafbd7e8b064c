"""From source events to verdicts: the Faust app and replay."""
