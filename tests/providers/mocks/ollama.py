"""Ollama's /api/chat, /api/generate and /api/show."""

from datetime import UTC, datetime

from .base import Mock, Reply, fault, rule, tokens, turn

ROUTES = "ollama/ollama: server/routes.go"
RUNNER = "ollama/ollama: llm/llama_server.go"
KEPT = 4  # The default of `num_keep`.
RULES = []


def overflows(mock, call):
    return mock.history(call) >= mock.num_ctx(call)


@rule(RULES, ROUTES, 404)
def model(mock, call):
    return not call.info and f"model '{call.model}' not found"


@rule(RULES, "ollama/ollama: api/types.go", 500)
def option_types(mock, call):
    kinds = {"stop": (list, "array"), "temperature": (int | float, "float32"), "top_p": (int | float, "float32")}
    kinds |= dict.fromkeys(("num_ctx", "num_predict", "seed", "top_k"), (int | float, "integer"))
    for name, (kind, word) in kinds.items():
        if call.settings.get(name) is not None and not isinstance(call.settings[name], kind):
            return f'option "{name}" must be of type {word}'
    return None


@rule(RULES, ROUTES)
def think(mock, call):
    wrong = call.body.get("think") and not call.info["supports_reasoning"]
    return wrong and f'"{call.model}" does not support thinking'


@rule(RULES, RUNNER, 500)
def format_value(mock, call):
    value = call.body.get("format")
    wrong = value and value != "json" and not isinstance(value, dict)
    return wrong and f'invalid format: "{value}"; expected "json" or a valid JSON Schema object'


@rule(RULES, f"{ROUTES}, github.com/ollama/ollama/pull/17944")
def no_truncate(mock, call):
    return (call.body.get("truncate") is False and call.tokens >= mock.num_ctx(call)) and (
        f"request ({call.tokens} tokens) exceeds the available context size ({mock.num_ctx(call)} tokens), "
        "try increasing it"
    )


@rule(RULES, RUNNER)
def no_shift(mock, call):
    wrong = call.body.get("shift") is False and overflows(mock, call)
    return wrong and "the prompt is longer than the context length currently available to the model"


class Ollama(Mock):
    provider, route = "ollama", "/api/(chat|generate|show)"
    variables = ("OLLAMA_API_BASE",)
    RULES = tuple(RULES)

    def __init__(self):
        super().__init__()
        self.key, self.models, self.thinking_models = None, {"llama3.2"}, set()

    def row(self, model):
        names = {model, model.removesuffix(":latest")}
        return {"supports_reasoning": bool(names & self.thinking_models)} if names & set(self.models) else {}

    def read(self, call):
        body = call.body
        call.model, call.settings = body.get("model") or body.get("name", ""), body.get("options") or {}
        call.info, call.stop = self.row(call.model), call.settings.get("stop")
        limit = call.settings.get("num_predict")
        call.max_tokens = limit if isinstance(limit, int) and limit > 0 else None
        call.messages = [turn(message.get("role"), message.get("content")) for message in body.get("messages") or ()]
        call.messages += [turn(role, body[f]) for role, f in (("system", "system"), ("user", "prompt")) if body.get(f)]

    def respond(self, call):
        if call.path != "/api/show":
            return super().respond(call)
        self.read(call)
        if message := model(self, call):
            return self.refuse("model", self.error(404, message))
        # This is the length that the model was trained for, not the one that the server gives it.
        info = {"general.architecture": "llama", "llama.context_length": 131072}
        capabilities = ["completion", *["thinking"] * call.info["supports_reasoning"]]
        return Reply(200, {}, {"template": "{{ .Prompt }}", "model_info": info, "capabilities": capabilities})

    def reasons(self, call):
        return super().reasons(call) and call.body.get("think") is not False

    def num_ctx(self, call):
        return int(call.settings.get("num_ctx") or self.context or 4096)

    def history(self, call):
        """The tokens left once the oldest turns are dropped to fit. System messages and the last turn stay."""
        size = 0
        for first in range(len(call.messages)):
            kept = [m["content"] for i, m in enumerate(call.messages) if i >= first or m["role"] == "system"]
            if (size := tokens("".join(kept))) <= self.num_ctx(call):
                break
        return size

    def tokens_read(self, call):
        # A prompt that still does not fit is cut to about half of the context, not to all of it.
        size = self.num_ctx(call)
        return size - max((size - KEPT) // 2, 1) if overflows(self, call) else self.history(call)

    def error(self, status, message):
        return Reply(status, {}, {"error": message})

    def success(self, call, outcome):
        thinking = {"thinking": "Let me think."} if outcome.reasoning else {}
        message = {"role": "assistant", "content": outcome.text, **thinking}
        return {
            "model": call.model,
            "created_at": datetime.now(UTC).isoformat(),
            **({"message": message} if call.path == "/api/chat" else {"response": outcome.text, **thinking}),
            "done": True,
            "done_reason": "length" if outcome.cut_off else "stop",
            "prompt_eval_count": outcome.prompt,
            "eval_count": outcome.output,
        }

    def too_fast(self, call, window):
        return self.error(429, "too many requests")

    @fault
    def overloaded(self, call):
        return self.error(503, "server busy, please try again.  maximum pending requests exceeded")
