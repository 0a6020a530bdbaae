"""What a journal holds. Stored runs must keep opening, so a field is only ever added, with a default."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from gepa_lsp.engine.events import SearchEvent
from gepa_lsp.engine.task import Outcome, Split
from gepa_lsp.models.base import Reply

FORMAT = 1

Kind = Literal["optimize", "evaluate", "draft"]
Role = Literal["task", "reflection", "judge"]
Status = Literal["done", "cancelled", "failed", "refused"]


@dataclass(frozen=True, slots=True)
class Started:
    """The first line. `engine` is the version of the search, which a resume has to match."""

    format: int
    engine: int
    kind: Kind
    time: float
    seed: Mapping[str, str]
    max_metric_calls: int | None = None


@dataclass(frozen=True, slots=True)
class Resumed:
    time: float
    max_metric_calls: int | None = None


@dataclass(frozen=True, slots=True)
class Planned:
    """What the run is about to spend. `held_out_calls` are outside the cap; `cost` is None if unknown."""

    message: str
    metric_calls: int
    held_out_calls: int = 0
    cost: float | None = None


@dataclass(frozen=True, slots=True)
class Called:
    """A model's reply. `request` is a digest of what was sent; a `cached` reply was paid for by an earlier run."""

    key: str
    role: Role
    request: str
    reply: Reply
    cached: bool = False


@dataclass(frozen=True, slots=True)
class Scored:
    """A metric call. `example` is the row's key, which finds it again after its file has changed."""

    candidate: str
    split: Split
    row: int
    example: str
    outcome: Outcome


@dataclass(frozen=True, slots=True)
class Copied:
    """Candidate `index` repeats `words` from training row `row`."""

    index: int
    row: int
    example: str
    words: str


@dataclass(frozen=True, slots=True)
class Drafted:
    rows: tuple[Mapping[str, Any], ...]


@dataclass(frozen=True, slots=True)
class Notice:
    """Something that the user is waiting for: a retry, a download, a model being loaded."""

    message: str


@dataclass(frozen=True, slots=True)
class Finished:
    """`refused` is bad input found before any call. `file`, relative to the config's folder, locates a cause."""

    status: Status
    message: str = ""
    file: str | None = None
    line: int = 1


Event = Started | Resumed | Planned | Called | Scored | Copied | Drafted | Notice | Finished | SearchEvent
