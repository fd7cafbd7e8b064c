"""The one query layer behind the command line, the pages and the API."""
