"""Each provider's format of a request and a reply."""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar
from urllib.parse import SplitResult, quote

from misjudge.core import InputError, Outcome
from misjudge.core.images import MARKER, Image, pieces
from misjudge.models.base import TOP_LOGPROBS, Message, Reply, Request, Token
from misjudge.models.hosted.failures import Failure, Kind
from misjudge.models.hosted.model import HttpModel

# A judge that answers with a tool call must be given a result before the next turn.
TOOL_RESULT = "Recorded."

_OUTCOMES: dict[str, Outcome] = {
    **dict.fromkeys(("length", "model_length", "max_tokens", "pause_turn"), "truncated"),
    **dict.fromkeys(("model_context_window_exceeded", "repetition"), "truncated"),
    **dict.fromkeys(("content_filter", "safety", "recitation", "prohibited_content"), "filtered"),
    "refusal": "refused",
}
_ABORT_REASONS = ("error", "abort", "schema_enforcement_failed", "insufficient_system_resource")
# The most that Azure and several compatible servers give.
_FEWER_LOGPROBS = 5
_REFUSES_N = re.compile(r"(?<![\w\\])n\b|completion choice|candidate_?count", re.IGNORECASE)


def outcome_of(stop_reason: str | None) -> Outcome:
    # Gemini adds its cause, as in "content_filter: OTHER".
    reason = (stop_reason or "").partition(":")[0].lower()
    if reason in _ABORT_REASONS:
        raise Failure(Kind.TRANSIENT, f"the reply was aborted with '{reason}'")
    return _OUTCOMES.get(reason, "ok")


def counts(read: Any, written: Any, **cached: Any) -> dict[str, Any]:
    """A Reply's fields for its tokens. A server may leave out any count."""
    return {
        "input_tokens": int(read or 0),
        "output_tokens": int(written or 0),
        "cached": {name: int(count) for name, count in cached.items() if count},
    }


def openai_counts(usage: Mapping[str, Any], read: str, written: str) -> dict[str, Any]:
    """`read` and `written` are the API's names for the input and the output tokens."""
    details, inputs = usage.get(f"{read}_details") or {}, int(usage.get(read) or 0)
    # Gemini bills its thinking as output, but counts it only in the total.
    rest = int(usage.get("total_tokens") or 0) - inputs if inputs else 0
    return counts(
        inputs,
        max(int(usage.get(written) or 0), rest),
        cache_read_tokens=details.get("cached_tokens"),
        cache_write_tokens=details.get("cache_write_tokens"),
    )


def make_reply(
    outcome: Outcome, content: Any, turn: Sequence[Message], used: Mapping[str, Any], logprobs: Any
) -> Reply:
    """`used` comes from `counts`. `logprobs` are in OpenAI's form."""
    # An empty string is an answer, but null with no reason is a failure.
    if content is None and outcome == "ok":
        raise Failure(Kind.EMPTY, "a reply with no content")
    if not isinstance(content, str | None):
        raise TypeError
    tokens = []
    for item in logprobs or ():
        if top := [(str(t["token"]), float(t["logprob"])) for t in item.get("top_logprobs") or ()]:
            tokens.append(Token(str(item["token"]), top))
    return Reply(outcome, content or "", tokens, turn=turn, **used)


def _logprobs_for(request: Request) -> dict[str, Any]:
    return {"logprobs": True, "top_logprobs": TOP_LOGPROBS} if request.wants_logprobs else {}


def as_json(arguments: Iterable[Any]) -> str:
    """The arguments of every tool call, one to a line, so that the parser sees if they disagree."""
    return "\n".join(
        each if isinstance(each, str) else json.dumps(each, ensure_ascii=False)
        for each in arguments
    )


def _images_in(message: Message, request: Request) -> list[Image]:
    content = message["content"]
    found = pieces(content, request.images) if request.images and isinstance(content, str) else ()
    images = [piece for piece in found if isinstance(piece, Image)]
    if images and message["role"] != "user":
        raise InputError(
            f"The prompt puts an image in a message of the role {message['role']}, and servers "
            "take images only from the user. Move that field to a user message."
        )
    return images


def with_parts(
    request: Request, text_type: str, as_part: Callable[[Image], Message]
) -> list[Message]:
    """The messages. The content of one that has images becomes a list of parts."""

    def parts(text: str) -> list[Message]:
        found = pieces(text, request.images)
        return [{"type": text_type, "text": p} if isinstance(p, str) else as_part(p) for p in found]

    return [
        {**message, "content": parts(message["content"])}
        if _images_in(message, request)
        else message
        for message in request.messages
    ]


def _openai_image(image: Image) -> Message:
    detail = {"detail": image.detail} if image.detail else {}
    return {"type": "image_url", "image_url": {"url": image.url, **detail}}


def _anthropic_image(image: Image) -> Message:
    source = {"type": "url", "url": image.url}
    if inline := image.inline:
        source = {"type": "base64", "media_type": inline[0], "data": inline[1]}
    return {"type": "image", "source": source}


def _ollama_message(message: Message, request: Request) -> Message:
    if not (images := [image.inline for image in _images_in(message, request)]):
        return message
    if None in images:
        raise InputError(
            "Ollama takes an image's bytes and not its address, and misjudge fetches none. "
            "Give each image as a data URL."
        )
    text = MARKER.sub(lambda m: "" if m[0] in request.images else m[0], message["content"])
    return {**message, "content": text, "images": [data for _, data in filter(None, images)]}


class OpenAI(HttpModel):
    provider = "openai"
    default_url = "https://api.openai.com/v1"
    url_variable: ClassVar[str | None] = "OPENAI_BASE_URL"
    key_variable = "OPENAI_API_KEY"
    takes_n = True
    # The end of the path, which chooses the API.
    route = "chat/completions"

    def _path(self, base: SplitResult) -> str:
        root = base.path.removesuffix("/chat/completions").removesuffix(f"/{self.route}")
        return f"{root}/{self.route}"

    def _body(self, request: Request) -> dict[str, Any]:
        samples = {"n": request.n} if request.n > 1 else {}
        settings = {**_logprobs_for(request), **samples, **request.params}
        messages = with_parts(request, "text", _openai_image)
        return {"model": self.name, "messages": messages, **settings}

    def _lower_defaults(self, refusal: str) -> Mapping[str, int]:
        if "logprobs" in refusal:
            return {"top_logprobs": _FEWER_LOGPROBS}
        return {"n": 1} if _REFUSES_N.search(refusal) else {}

    def _reply(self, payload: Any) -> Reply:
        choices, others = payload["choices"], []
        for choice in choices[1:]:
            # A sample that failed is left out, and so is asked for again.
            with suppress(Failure):
                other = self._choice(choice, {})
                others.append([other.outcome, other.text])
        first = self._choice(choices[0], payload.get("usage") or {})
        return replace(first, data=others) if others else first

    def _choice(self, choice: Any, usage: Mapping[str, Any]) -> Reply:
        # A reply that was filtered may have no message.
        message = choice.get("message") or {}
        content, calls = message.get("content"), message.get("tool_calls")
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        turn = []
        if calls:
            turn = [{"role": "assistant", "content": content or None, "tool_calls": calls}]
            turn += [
                {"role": "tool", "tool_call_id": call["id"], "content": TOOL_RESULT}
                for call in calls
            ]
            content = as_json(call["function"]["arguments"] for call in calls)
        outcome = "refused" if message.get("refusal") else outcome_of(choice.get("finish_reason"))
        used = openai_counts(usage, "prompt_tokens", "completion_tokens")
        logprobs = (choice.get("logprobs") or {}).get("content")
        return make_reply(outcome, message.get("refusal") or content, turn, used, logprobs)


class Azure(OpenAI):
    """The name is a deployment's. An `api-version` in the address chooses the older, dated API."""

    provider = "azure"
    url_variable: ClassVar[str] = "AZURE_OPENAI_ENDPOINT"
    key_variable = "AZURE_OPENAI_API_KEY"
    _DOMAINS = (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com")

    def _configured_url(self) -> str:
        if not (url := os.environ.get(self.url_variable)):
            raise InputError(
                f"azure:{self.name} needs an address such as https://NAME.openai.azure.com. "
                f"Set {self.url_variable}, or give --base-url."
            )
        return url

    def _is_official(self, url_origin: tuple[str, str, int]) -> bool:
        return url_origin[0] == "https" and url_origin[1].endswith(self._DOMAINS)

    def _path(self, base: SplitResult) -> str:
        root = re.sub(r"/openai(?:/v1|/deployments)?(?:/.*)?$", "", base.path)
        is_dated = re.search(r"api-version=\d", base.query)
        deployment = "" if self.route == "responses" else f"deployments/{quote(self.name)}/"
        return f"{root}/openai/{deployment if is_dated else 'v1/'}{self.route}"

    def _own_headers(self, key: str) -> dict[str, str]:
        return {"api-key": key} if key else {}


class Gemini(OpenAI):
    provider = "gemini"
    default_url = "https://generativelanguage.googleapis.com/v1beta/openai"
    url_variable = None
    key_variable = "GEMINI_API_KEY"
    takes_n = False


class OpenRouter(OpenAI):
    provider = "openrouter"
    default_url = "https://openrouter.ai/api/v1"
    url_variable = None
    key_variable = "OPENROUTER_API_KEY"
    takes_n = False

    def _body(self, request: Request) -> dict[str, Any]:
        body = super()._body(request)
        if not isinstance(routing := body.get("provider", {}), dict):
            raise InputError("params.provider must be a table of OpenRouter's routing settings.")
        # Otherwise it drops the settings that the chosen provider lacks.
        return {**body, "provider": {"require_parameters": True, **routing}}


class Anthropic(HttpModel):
    provider = "anthropic"
    default_url = "https://api.anthropic.com"
    url_variable = "ANTHROPIC_BASE_URL"
    key_variable = "ANTHROPIC_API_KEY"
    # The API requires a limit.
    MAX_TOKENS = 4096

    def _path(self, base: SplitResult) -> str:
        return base.path.removesuffix("/messages").removesuffix("/v1") + "/v1/messages"

    def _own_headers(self, key: str) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01", **({"x-api-key": key} if key else {})}

    def _body(self, request: Request) -> dict[str, Any]:
        messages = with_parts(request, "text", _anthropic_image)
        system = "\n\n".join(m["content"] for m in messages if m["role"] == "system")
        # Only marked blocks are cached. A cache write costs extra, so only what recurs is marked.
        marked = {"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}
        return {
            "model": self.name,
            "max_tokens": self.MAX_TOKENS,
            **({"system": [marked]} if system.strip() else {}),
            "messages": [message for message in messages if message["role"] != "system"],
            **request.params,
        }

    def _lower_defaults(self, refusal: str) -> Mapping[str, int]:
        maximum = re.search(r"max_tokens: \d+ > (\d+)", refusal)
        return {"max_tokens": int(maximum[1])} if maximum else {}

    def _reply(self, payload: Any) -> Reply:
        blocks, usage = payload["content"], payload.get("usage") or {}
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
        calls = [block for block in blocks if block["type"] == "tool_use"]
        # Thinking blocks are signed, and must go back unchanged.
        is_plain = all(block["type"] == "text" for block in blocks)
        turn = [] if is_plain else [{"role": "assistant", "content": blocks}]
        if calls:
            results = [
                {"type": "tool_result", "tool_use_id": call["id"], "content": TOOL_RESULT}
                for call in calls
            ]
            turn.append({"role": "user", "content": results})
            text = as_json(call["input"] for call in calls)
        inputs = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        used = counts(
            sum(int(usage.get(name) or 0) for name in inputs),
            usage.get("output_tokens"),
            cache_read_tokens=usage.get("cache_read_input_tokens"),
            cache_write_tokens=usage.get("cache_creation_input_tokens"),
        )
        outcome = outcome_of(payload.get("stop_reason"))
        return make_reply(outcome, text if blocks else None, turn, used, None)


class Ollama(HttpModel):
    """Uses the native API, the only one that can forbid Ollama to shorten a prompt silently."""

    provider = "ollama"
    default_url = "http://localhost:11434"
    url_variable: ClassVar[str] = "OLLAMA_HOST"
    concurrency = 4
    _OWN_FIELDS = ("format", "keep_alive", "think", "tools", "logprobs", "top_logprobs")

    def _configured_url(self) -> str:
        """As Ollama's SDK reads it: the scheme, the host and the port can each be left out."""
        given = os.environ.get(self.url_variable, "").strip() or self.default_url
        scheme, _, rest = given.rpartition("://")
        host, slash, path = rest.partition("/")
        if not scheme and not re.search(r":\d+$", host):
            host = f"{host.removesuffix(':')}:11434"
        return f"{scheme or 'http'}://{'127.0.0.1' * host.startswith(':')}{host}{slash}{path}"

    def _path(self, base: SplitResult) -> str:
        root = base.path.removesuffix("/v1").removesuffix("/chat").removesuffix("/api")
        return f"{root}/api/chat"

    def _body(self, request: Request) -> dict[str, Any]:
        # Ollama ignores a setting that is in the wrong place, so each is moved to where it works.
        options = dict(request.params)
        if ignored := options.keys() & {"reasoning_effort", "tool_choice"}:
            raise InputError(f"Ollama would ignore {min(ignored)}. Remove it from [params].")
        own = {name: options.pop(name) for name in self._OWN_FIELDS if name in options}
        if (shape := options.pop("response_format", {})).get("type", "text") != "text":
            own["format"] = shape.get("json_schema", {}).get("schema", "json")
        for limit in ("max_tokens", "max_completion_tokens"):
            if limit in options:
                options["num_predict"] = options.pop(limit)
        options |= options.pop("options", {})
        return {
            "model": self.name,
            "messages": [_ollama_message(message, request) for message in request.messages],
            "stream": False,
            "truncate": False,
            "shift": False,
            **_logprobs_for(request),
            **own,
            **({"options": options} if options else {}),
        }

    def _reply(self, payload: Any) -> Reply:
        message = payload["message"]
        calls = message.get("tool_calls") or []
        results = [
            {"role": "tool", "tool_name": call["function"]["name"], "content": TOOL_RESULT}
            for call in calls
        ]
        if payload.get("done") is False:
            raise Failure(Kind.TRANSIENT, "the reply ended before it was done")
        outcome = outcome_of(payload.get("done_reason"))
        content = (
            as_json(call["function"]["arguments"] for call in calls)
            if calls
            else message.get("content")
        )
        turn = [message, *results] if calls else []
        used = counts(payload.get("prompt_eval_count"), payload.get("eval_count"))
        return make_reply(outcome, content, turn, used, payload.get("logprobs"))


PROVIDERS: dict[str, type[HttpModel]] = {
    kind.provider: kind for kind in (OpenAI, Anthropic, Ollama, Azure, Gemini, OpenRouter)
}
