"""The exit codes."""

from enum import IntEnum


class Exit(IntEnum):
    """Where several apply, the highest is used."""

    DONE = 0
    CHECK_FAILED = 1
    BAD_INPUT = 2
    RUN_FAILED = 3
    INTERRUPTED = 130
