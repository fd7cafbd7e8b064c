"""The servers and the stages that a command works on, and running them as child processes."""
