"""What a journal holds. Stored runs must keep opening, so a field is only ever added, with a default."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from gepa_lsp.engine.events import SearchEvent
from gepa_lsp.engine.past import Aim, Inherited, LimitValues
from gepa_lsp.engine.task import Outcome, Split
from gepa_lsp.models.base import Reply, Role
from gepa_lsp.project.readiness import Kind

FORMAT = 2
# The key of the call that checks whether the reflection model can be reached.
REACH = "reach"

Status = Literal["done", "cancelled", "failed", "refused"]


@dataclass(frozen=True, slots=True)
class Started:
    """The first line. `engine` is the version of the search, which a resume has to match.

    `unreviewed` counts a search's training and validation rows that a model drafted and nobody has checked.
    """

    format: int
    engine: int
    kind: Kind
    time: float
    seed: Mapping[str, str]
    max_metric_calls: int | None = None
    limits: LimitValues = field(default_factory=dict)
    inherited: tuple[Inherited, ...] = ()
    aim: Aim = "improve"
    unreviewed: int = 0


@dataclass(frozen=True, slots=True)
class Resumed:
    """`limits` are those that changed."""

    time: float
    max_metric_calls: int | None = None
    limits: LimitValues = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Planned:
    """What the run is about to spend. `held_out_calls` are outside the cap.

    `cost` is the likely one, from `low` to `high`, or None if unknown. `cacheable` says of an evaluation that the cache
    keeps all its replies. With no `message` there is nothing to announce yet.
    """

    message: str
    metric_calls: int
    held_out_calls: int = 0
    cost: float | None = None
    cacheable: bool = False
    low: float | None = None
    high: float | None = None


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
class Imported:
    """Modules of the project that the user's code has loaded: the digest of each, by its path."""

    modules: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class Rescored:
    """One of those modules has changed, so the scores and decisions up to here are void and the replies stand.

    The search starts again from the old pool, `inherited`. `spent` counts the metric calls that it will not repeat.
    """

    inherited: tuple[Inherited, ...]
    spent: int


@dataclass(frozen=True, slots=True)
class Unpaired:
    """These test rows are void for `candidate`, because the other side of the test has yet to run them."""

    candidate: str
    rows: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Tally:
    """What became of the rows of a comparison."""

    # Of the rows used: those that the new text scores higher and lower on, and those on which only it had an error.
    fixes: int = 0
    breaks: int = 0
    failed_after: int = 0
    # Left out: errors of the old text, repeats of another row, rows that the search could learn from, rows with one
    # side from the cache and one fresh, and rows that the limit named `limit` left unrun.
    failed_before: int = 0
    repeated: int = 0
    leaked: int = 0
    mixed: int = 0
    unrun: int = 0
    limit: str = ""
    # How often these test rows had been looked at already.
    used_before: int = 0

    @property
    def left_out(self) -> int:
        return self.failed_before + self.repeated + self.leaked + self.mixed + self.unrun


@dataclass(frozen=True, slots=True)
class HeldOut:
    """The seed against candidate `index` on `rows` rows, with a paired 95% interval on the gain.

    Format 1 has no `tally`, and its figures were worked out by other rules.
    """

    index: int
    before: float
    after: float
    low: float
    high: float
    verdict: Literal["better", "worse", "inconclusive"]
    rows: int
    tally: Tally | None = None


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
    """Something that the user is waiting for: a retry, a download, a silent model. Empty once that is over."""

    message: str


@dataclass(frozen=True, slots=True)
class Finished:
    """`refused` is bad input found before any call. `file`, relative to the config's folder, locates a cause.

    `remedy` is `new_run` if a resume would fail again, and `none` if the run's folder is gone.
    """

    status: Status
    message: str = ""
    file: str | None = None
    line: int = 1
    remedy: Literal["resume", "new_run", "none"] = "resume"


Event = (
    Started
    | Resumed
    | Planned
    | Called
    | Scored
    | Imported
    | Rescored
    | Unpaired
    | HeldOut
    | Copied
    | Drafted
    | Notice
    | Finished
    | SearchEvent
)


def call_key(candidate: str, split: Split, row: int) -> str:
    """Names a metric call. The keys of the model calls that it makes start with this."""
    return f"{candidate}/{split}/{row}"


def owner_of(key: str) -> str:
    """The metric call that a model call's key belongs to. For a reflection it is some start of the key."""
    return "/".join(key.split("/", 3)[:3])
