"""The limit on a document's size, and the error for one that gives no text."""

MAX_BYTES = 4 * 2**20


class Unreadable(ValueError):
    """The message continues a sentence that starts with the document's name."""
