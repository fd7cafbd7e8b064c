"""Errors that reach the user as one sentence, named by what the caller does next."""


class Refused(Exception):
    """Trying again cannot help. The message gives the cause and the cure."""


class Fenced(Refused):
    """Another process took this one's work over. Exit, and do not take it back."""


class Unavailable(Exception):
    """A server did not answer. The same call may succeed later."""
