"""The recorded projects: their outcomes as of now, who uses what, and the alerts that follow."""
