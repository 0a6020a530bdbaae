"""A script that runs a command, relays stdin to it, and kills it and all that it started once stdin ends.

Stdin ends however our parent dies. The command could not see to this itself: user code that is stuck inside
a C function, such as a regular expression, lets no other thread of its process run.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

# As the first argument: the command's own stdin ends after one line.
ONE_LINE = "--one-line"


def apart() -> dict[str, Any]:
    """Arguments that start a process in a group of its own, which a Ctrl-C in the terminal does not reach."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"start_new_session": True}


def _kill_tree(pid: int) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True, check=False)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


def main() -> None:
    one_line = sys.argv[1] == ONE_LINE
    try:
        child = subprocess.Popen(sys.argv[1 + one_line :], stdin=subprocess.PIPE, **apart())
    except OSError as error:
        sys.exit(str(error))
    # Writing may block on a stuck child, so it has its own thread.
    chunks: SimpleQueue[bytes] = SimpleQueue()

    def read() -> None:
        while chunk := os.read(0, 65536):
            chunks.put(chunk)
        _kill_tree(child.pid)

    def write() -> None:
        assert child.stdin
        with suppress(OSError):
            while True:
                child.stdin.write(chunk := chunks.get())
                child.stdin.flush()
                if one_line and chunk.endswith(b"\n"):
                    return child.stdin.close()

    for relay in (read, write):
        threading.Thread(target=relay, daemon=True).start()
    code = child.wait()
    _kill_tree(child.pid)
    os._exit(code if code >= 0 else 128 - code)


if __name__ == "__main__":
    main()
