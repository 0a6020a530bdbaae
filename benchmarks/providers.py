"""Rate limits and the cache, through the command line, against a mock of OpenAI's API on loopback.

python -m benchmarks.providers
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.providers.conftest import Account
from tests.providers.mocks import MOCKS


def seconds(user: Account, command: str) -> float:
    began = time.monotonic()
    subprocess.run(
        [sys.executable, "-m", "gepa_lsp", command, user.prompt], env=user.env, capture_output=True, check=True
    )
    return time.monotonic() - began


def account(folder: Path, rows: int) -> Account:
    user = Account("openai", MOCKS["openai"]().start(), Path(tempfile.mkdtemp(dir=folder)))
    user.mock.answer = lambda _: time.sleep(0.2) or "yes"
    return user.write(val=rows, optimize="concurrency = 64", budget=1000)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        user = account(Path(name), 100)
        seconds(user, "eval")
        pairs = [(seconds(user, "check"), seconds(user, "eval")) for _ in range(15)]
        check, cached = map(statistics.median, zip(*pairs, strict=True))
        assert len(user.mock.calls) == 100
        print(f"check {check:.2f} s, cached eval of 100 rows {cached:.2f} s: {cached / check:.2f} times", flush=True)
        if "cache" in sys.argv:
            return
        print(
            "| Limit | Rows | Names its wait | Refusals | Whole command | The limit allows | Ratio |\n"
            + "|---" * 7
            + "|"
        )
        for requests, per, rows in ((5, 1, 200), (5, 60, 15)):
            for hints in (True, False):
                user = account(Path(name), rows)
                user.mock.limit(requests, per, hints)
                took, floor = seconds(user, "eval"), (rows / requests - 1) * per
                cells = [f"{requests} in {per} s", rows, "Yes" if hints else "No", len(user.mock.refusals)]
                cells += [f"{took:.1f} s", f"{floor:.0f} s", f"{took / floor:.2f}"]
                print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
