"""Saves each worker, and each `run_cli`, the seconds that importing LiteLLM and gepa_lsp takes.

A server imports them once. A new process hands its streams, environment and arguments to the server (see
`startup/sitecustomize.py`), and a fork of the server runs the command. The process itself stays as a stand-in: signals
to it reach the fork, killing it kills the fork, and it ends with the fork's exit code.

A process runs in the ordinary way wherever a fork would differ from it: with other resource limits, on a terminal, or
with another value for a variable that Python or an import reads. A fork's children are not the stand-in's children,
and a fork has imported everything, so mark a test of either with `pytest.mark.cold`. `pytest --cold` marks them all.
"""

import atexit
import gc
import marshal
import os
import pkgutil
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path

from tests.support.startup.sitecustomize import SOCKETS, inherited

HERE = Path(__file__).parent
# Windows has no fork, and macOS's system libraries crash in one.
AVAILABLE = sys.platform == "linux"
# LiteLLM imports these during its first request, and each takes half a second.
LATE_IMPORTS = ["litellm.proxy.openai_files_endpoints.common_utils", "litellm.litellm_core_utils.default_encoding"]
# Slow to import, and they start threads, which a fork would lose.
LEFT_OUT = ["torch", "transformers"]
READ_BY_PYTHON = ("PYTHON", "LANG", "LC_", "LD_", "TZ")


def start_servers(patch):
    """Use `patch`, a MonkeyPatch, to lead new processes to the servers. Closing the result ends them.

    There are two, each with its own hash seed, so that a run and its resume may still order a set differently.
    """
    stack = ExitStack()
    folder = stack.enter_context(tempfile.TemporaryDirectory())
    patch.setenv("PYTHONPATH", str(HERE / "startup"), prepend=os.pathsep)
    patch.setenv(SOCKETS, folder)
    for number in range(2):
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
            listener.bind(f"{folder}/{number}")
            listener.listen()
            command = [sys.executable, "-m", __name__, str(listener.fileno())]
            # A fork keeps the server's `sys.stdout` and the like, which must not take themselves for seekable files.
            pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
            server = subprocess.Popen(command, cwd=HERE.parents[1], pass_fds=[listener.fileno()], **pipes)
        stack.callback(stack.enter_context(server).kill)
    return stack


def preload():
    """Import all that a command may need. Returns the names of the variables that the imports read."""
    gc.set_threshold(50_000, 20, 100)
    read, real = set(), type(os.environ).__getitem__
    type(os.environ).__getitem__ = lambda variables, name: read.add(name) or real(variables, name)
    sys.modules.update(dict.fromkeys(LEFT_OUT))
    modules = pkgutil.walk_packages(import_module("gepa_lsp").__path__, "gepa_lsp.", onerror=lambda _: None)
    for name in [*(module.name for module in modules if not module.name.endswith("__main__")), *LATE_IMPORTS]:
        # A broken module fails again in the command that needs it, where the test shows why.
        with suppress(Exception):
            import_module(name)
    with suppress(Exception):
        warm_up()
    for name in LEFT_OUT:
        del sys.modules[name]
    type(os.environ).__getitem__ = real
    # Otherwise the garbage collector would touch every object, and each fork would copy all of the memory.
    gc.freeze()
    return read


def warm_up():
    """Pydantic builds a model on first use, and LiteLLM reads its price list again. Each fork would repeat that."""
    from openai.types.chat import ChatCompletion
    from pydantic import BaseModel

    from gepa_lsp.project.load import load
    from gepa_lsp.runs.journal import JournalReader

    stored = HERE.parent / "runs" / "stored"
    load(stored / "format-1" / "route.prompt").options()
    for journal in stored.rglob("journal.jsonl"):
        JournalReader(journal).replay()
    models = [ChatCompletion, *(it for it in vars(sys.modules["litellm.types.utils"]).values() if isinstance(it, type))]
    for model in models:
        if issubclass(model, BaseModel) and model is not BaseModel:
            model.model_rebuild(raise_errors=False)
    sys.modules["litellm.utils"].get_bundled_model_cost_map()


def serve(listener):
    """Returns in each fork, with the module to run and its arguments."""
    given, read = set(os.environ), None
    # Has the system reap the keepers.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    # Stdin ends when pytest does.
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        # Not sooner, since many test runs start no process.
        read = preload() if read is None else read
        with listener.accept()[0] as stand_in:
            if os.fork() == 0:
                listener.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                return start(stand_in, read, {name: os.environ[name] for name in os.environ.keys() - given})
    sys.exit()


def start(stand_in, read, set_by_imports):
    """Forks again. This process stays as the keeper of the new one, in which alone the function returns."""
    request, streams, _, _ = socket.recv_fds(stand_in, 1 << 20, 3)
    conditions, env, folder, module, args = marshal.loads(request)
    env = set_by_imports | env
    changed = {name for name, _ in env.items() ^ os.environ.items()}
    if conditions != inherited() or any(name in read or name.startswith(READ_BY_PYTHON) for name in changed):
        os._exit(0)
    os.setsid()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    if pid := os.fork():
        keep(stand_in, pid)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    return module, args


def keep(stand_in, pid):
    """Tell the stand-in how the fork ended, or kill the fork if the stand-in ends first."""

    def watch():
        with suppress(OSError):
            stand_in.recv(1)
        os.kill(pid, signal.SIGKILL)

    os.closerange(0, 3)
    # The stand-in may have been killed already. The fork must then be killed too, so this process has to stay.
    with suppress(OSError):
        stand_in.send(b"%d" % pid)
    threading.Thread(target=watch, daemon=True).start()
    with suppress(OSError):
        stand_in.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)


def exit_early(code):
    """Unloading all those modules would take longer than most commands."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


def main():
    codes = []
    # Registered first, so that it runs after every other exit handler.
    atexit.register(lambda: codes and exit_early(*codes))
    module, sys.argv[1:] = serve(socket.socket(fileno=int(sys.argv[1])))
    try:
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    except SystemExit as end:
        if isinstance(end.code, int):
            codes.append(end.code)
        raise


if __name__ == "__main__":
    main()
