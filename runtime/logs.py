"""Structured logs on standard error, with no secret and no control code in them."""

import logging
import re
import sys
from collections.abc import Iterable, Sequence

import structlog

from licensestream.runtime.config import Config
from licensestream.runtime.plain import plain
from licensestream.runtime.settings import StageSettings

_CREDENTIALS = re.compile(r"(?<=://)[^/\s@]+(?=@)|(?<=password=)[^\s&\"]+", re.IGNORECASE)

# They narrate every request, rebalance and reconnection. What stops a stage is reported once, as its error.
_LIBRARY_LEVELS = {
    "httpx": logging.WARNING,
    "httpcore": logging.WARNING,
    "faust": logging.CRITICAL,
    "licensestream.streams.faust_fixes": logging.CRITICAL,  # Faust's services log under their subclass's module.
    "mode": logging.CRITICAL,
    "aiokafka": logging.CRITICAL,
    "librdkafka": logging.CRITICAL,
}


def redact(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "***")
    return _CREDENTIALS.sub("***", text)


class _Formatter(structlog.stdlib.ProcessorFormatter):
    secrets: Sequence[str] = ()

    def format(self, record: logging.LogRecord) -> str:
        return plain(redact(super().format(record), self.secrets))


def configure(config: Config) -> None:
    """Only the first call in a process counts."""
    if structlog.is_configured():
        return
    settings = config.get(StageSettings)
    as_text = settings.log_format == "text" or (settings.log_format == "auto" and sys.stderr.isatty())
    shared: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="%H:%M:%S" if as_text else "iso", utc=True),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[structlog.stdlib.filter_by_level, *shared, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
    )
    renderer = (
        structlog.dev.ConsoleRenderer(colors=False, exception_formatter=structlog.dev.plain_traceback)
        if as_text
        else structlog.processors.JSONRenderer()
    )
    handler = logging.StreamHandler(sys.stderr)
    formatter = _Formatter(processor=renderer, foreign_pre_chain=shared)
    formatter.secrets = config.secrets
    handler.setFormatter(formatter)
    logging.basicConfig(level=settings.log_level.upper(), handlers=[handler])
    for name, level in _LIBRARY_LEVELS.items():
        logging.getLogger(name).setLevel(logging.INFO if settings.log_level == "debug" else level)
