"""How a stage tells the process that started it what to do next."""

SUPERVISED = "_LICENSESTREAM_SUPERVISED"
"""Set for a child whose standard input is a socket to its parent. The child beats on it, and stops when it closes."""

EXIT_CRASHED = 1
EXIT_NO_ANSWER = 2
"""From a supervised stage, it means that starting again cannot help."""
EXIT_UNAVAILABLE = 75
