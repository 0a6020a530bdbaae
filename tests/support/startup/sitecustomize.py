"""Has a fork server run this process's command. See `tests/support/fork_server.py`.

Python imports this file as it starts, since the tests put its folder on PYTHONPATH.
"""

import os
import sys

SOCKETS = "GEPA_LSP_TEST_FORK_SERVERS"


def inherited():
    """What a fork takes from the server, and so must be the same in both."""
    import resource

    os.umask(umask := os.umask(0))
    limits = [resource.getrlimit(getattr(resource, name)) for name in dir(resource) if name.startswith("RLIMIT_")]
    return sys.executable, os.getuid(), umask, limits, [os.isatty(stream) for stream in range(3)]


def relay(module, *args):
    """Stand in for the fork until it ends, and then end as it did. Returns only if the server declines."""
    import marshal
    import signal
    import socket

    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as server:
        server.connect(f"{os.environ[SOCKETS]}/{os.urandom(1)[0] % 2}")
        request = inherited(), dict(os.environ), os.path.realpath(os.curdir), module, args
        socket.send_fds(server, [marshal.dumps(request)], [0, 1, 2])
        if not (pid := server.recv(16)):
            return
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda number, _: os.kill(int(pid), number))
        # A pipe must reach its end when the fork closes it.
        os.closerange(0, 3)
        code = int(server.recv(16))
    if code < 0:
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    os._exit(code)


if SOCKETS in os.environ and sys.orig_argv[1:4] in (["-P", "-m", "gepa_lsp.worker"], ["-Xfork", "-m", "gepa_lsp"]):
    relay(*sys.orig_argv[3:])
