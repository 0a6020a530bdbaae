"""An OpenAI-compatible server on loopback that does as a test says."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DROP, HANG = "drop the connection", "never answer"


@dataclass
class Request:
    path: str
    headers: dict
    body: dict


def completion(text, finish="stop", **fields):
    choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": text}}
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}
    return 200, {}, {"id": "1", "object": "chat.completion", "choices": [choice], "usage": usage, **fields}


def failure(status, message="no", code=None, **headers):
    return status, {k.replace("_", "-"): v for k, v in headers.items()}, {"error": {"message": message, "code": code}}


class Scripted(ThreadingHTTPServer):
    """Plays `script` in order, then answers with `answer(body)`."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, answer=lambda body: completion("ok")):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answer, self.script, self.requests = answer, [], []
        self.hanging, self.hung_up = threading.Event(), threading.Event()

    def start(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(Request(self.path, {k.lower(): v for k, v in self.headers.items()}, body))
        step = self.server.script.pop(0) if self.server.script else self.server.answer(body)
        if step == HANG:
            self.server.hanging.set()
            self.rfile.read(1)
            self.server.hung_up.set()
        elif step != DROP:
            status, headers, reply = step
            data = reply if isinstance(reply, bytes) else json.dumps({"model": body.get("model"), **reply}).encode()
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, format, *args):
        pass
