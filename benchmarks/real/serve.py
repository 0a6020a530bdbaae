"""One copy of the task model on loopback, for every contender. Its replies are kept, so no work is done twice.

python -m benchmarks.real.serve FOLDER [PORT]
"""

import asyncio
import hashlib
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from gepa_lsp.execution.cache import ReplyCache
from gepa_lsp.models import decoding
from gepa_lsp.models.base import GREEDY, ModelSpec, Reply
from gepa_lsp.models.open import open_model

MODEL = "local/ibm-granite/granite-3.3-2b-instruct"


class TaskServer(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, folder: Path, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        # Several searches may take turns.
        decoding._PREFIXES_KEPT = 40
        folder.mkdir(parents=True, exist_ok=True)
        self._model, self._path = open_model(ModelSpec(MODEL), {}, print), folder / "task-replies.sqlite"
        self._asked: dict[str, asyncio.Future[Reply]] = {}
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def answer(self, body: dict[str, Any]) -> Reply:
        request = [body["messages"], body.get("max_tokens") or body.get("max_completion_tokens")]
        return asyncio.run_coroutine_threadsafe(self._once(request), self._loop).result()

    async def _once(self, request: list[Any]) -> Reply:
        key = hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()
        if key not in self._asked:
            self._asked[key] = asyncio.ensure_future(self._generate(key, *request))
        return await self._asked[key]

    async def _generate(self, key: str, messages: list[Any], max_tokens: int) -> Reply:
        cache = ReplyCache(self._path, "benchmark")
        try:
            if not (reply := cache.get(key, "")):
                cache.put(key, "", reply := await self._model.complete(messages, {**GREEDY, "max_tokens": max_tokens}))
            return reply
        finally:
            cache.close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A contender that is interrupted hangs up."""


class _Handler(BaseHTTPRequestHandler):
    server: TaskServer

    def do_POST(self) -> None:
        reply = self.server.answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        choice = {"index": 0, "finish_reason": reply.finish, "message": {"role": "assistant", "content": reply.text}}
        usage = {"prompt_tokens": reply.prompt_tokens, "completion_tokens": reply.completion_tokens}
        data = json.dumps(
            {"model": "task", "choices": [choice], "usage": usage | {"total_tokens": sum(usage.values())}}
        )
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data.encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


if __name__ == "__main__":
    server = TaskServer(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0)
    print(server.url, flush=True)
    server.serve_forever()
