"""The APIs beside chat: OpenAI's Responses, and completions of a raw prompt."""

from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import SplitResult

from misjudge.core import InputError
from misjudge.core.images import Image
from misjudge.models.base import TOP_LOGPROBS, Message, Reply, Request
from misjudge.models.hosted import providers
from misjudge.models.hosted.failures import Failure, Kind
from misjudge.models.hosted.model import HttpModel
from misjudge.models.hosted.providers import PROVIDERS, Azure, Ollama, OpenAI, OpenRouter

_ENCRYPTED = "reasoning.encrypted_content"
# The key of an assistant message that holds the reply's output items, to be sent back.
_ITEMS = "items"


class Responses(OpenAI):
    route = "responses"
    takes_n = False
    # Models that don't reason may refuse to be asked for their encrypted reasoning.
    _asks_for_reasoning = True

    def _body(self, request: Request) -> dict[str, Any]:
        settings = _moved(request.params)
        messages = providers.with_parts(request, "input_text", _input_image)
        roles = [message["role"] for message in messages]
        if len(roles) > 1 and roles[0] == "system" and "instructions" not in settings:
            settings["instructions"] = messages.pop(0)["content"]
        include = [_ENCRYPTED] * self._asks_for_reasoning
        if request.wants_logprobs:
            include.append("message.output_text.logprobs")
            settings.setdefault("top_logprobs", TOP_LOGPROBS)
        if not isinstance(own := settings.pop("include", []), list):
            raise InputError("params.include must be a list.")
        return {
            "model": self.name,
            "input": [item for message in messages for item in message.get(_ITEMS, [message])],
            # By default the server keeps every request.
            "store": False,
            "include": list(dict.fromkeys([*include, *own])),
            **settings,
        }

    async def _attempt(self, request: Request) -> Reply | Failure:
        asked, result = self._asks_for_reasoning, await super()._attempt(request)
        cause = result.cause if isinstance(result, Failure) and result.kind is Kind.REJECTED else ""
        if asked and "encrypted" in cause.lower():
            self._asks_for_reasoning = False
            return await self._attempt(request)
        return result

    def _reply(self, payload: Any) -> Reply:
        output, usage = payload["output"], payload.get("usage") or {}
        status = payload.get("status") or "completed"
        if status not in ("completed", "incomplete"):
            raise Failure(Kind.TRANSIENT, f"a reply whose status is '{status}'")
        said = [i for i in output if i["type"] == "message" and i.get("phase") != "commentary"]
        parts = [part for item in said for part in item["content"]]
        texts = [part for part in parts if part["type"] == "output_text"]
        refusals = [part["refusal"] for part in parts if part["type"] == "refusal"]
        calls = [item for item in output if item["type"] == "function_call"]
        content = "".join(refusals or [part["text"] for part in texts]) if parts else None
        if calls and not refusals:
            content = providers.as_json(call["arguments"] for call in calls)
        is_plain = len(output) == 1 and not calls and not output[0].get("phase")
        items = [] if is_plain else list(_to_send_back(output))
        turn = [{"role": "assistant", "content": content or "", _ITEMS: items}] if items else []
        reason = (payload.get("incomplete_details") or {}).get("reason")
        cut = "content_filter" if reason == "content_filter" else "length"
        stop = "refusal" if refusals else cut if status == "incomplete" else None
        used = providers.openai_counts(usage, "input_tokens", "output_tokens")
        logprobs = [token for part in texts for token in part.get("logprobs") or ()]
        return providers.make_reply(providers.outcome_of(stop), content, turn, used, logprobs)


def _moved(params: Mapping[str, Any]) -> dict[str, Any]:
    """Chat's settings under their names in this API, since some servers ignore the others."""
    settings, moved = dict(params), dict[str, Any]()
    for limit in settings.keys() & {"max_tokens", "max_completion_tokens"}:
        moved["max_output_tokens"] = settings.pop(limit)
    if "reasoning_effort" in settings:
        moved["reasoning"] = {"effort": settings.pop("reasoning_effort")}
    if isinstance(shape := settings.get("response_format"), dict):
        del settings["response_format"]
        rest = {key: value for key, value in shape.items() if key != "json_schema"}
        moved["text"] = {"format": {**rest, **shape.get("json_schema", {})}}
    for name in moved.keys() & settings.keys():
        ours, own = moved[name], settings.pop(name)
        if not (isinstance(own, dict) and isinstance(ours, dict) and own.keys().isdisjoint(ours)):
            raise InputError(f"[params] sets {name} twice, once under its name in the chat API.")
        moved[name] = {**own, **ours}
    return settings | moved


def _input_image(image: Image) -> Message:
    return {"type": "input_image", "image_url": image.url, "detail": image.detail or "auto"}


def _to_send_back(output: list[Message]) -> Iterator[Message]:
    """A reply's items for a follow-up. The server keeps none, so a bare id would not be found."""
    kept = [
        item
        for item in output
        if item["type"] != "reasoning" or item.get("encrypted_content") or item.get("content")
    ]
    for item in kept:
        # With its id, an item is refused unless the reasoning before it is sent too.
        yield {k: v for k, v in item.items() if v is not None and (k != "id" or kept == output)}
    for call in (item for item in output if item["type"] == "function_call"):
        result = {"call_id": call["call_id"], "output": providers.TOOL_RESULT}
        yield {"type": "function_call_output", **result}


class Completions(OpenAI):
    route = "completions"
    takes_images = False

    def _body(self, request: Request) -> dict[str, Any]:
        [message] = request.messages
        return {
            "model": self.name,
            "prompt": message["content"],
            **({"logprobs": TOP_LOGPROBS} if request.wants_logprobs else {}),
            **({"n": request.n} if request.n > 1 else {}),
            **request.params,
        }

    def _lower_defaults(self, refusal: str) -> Mapping[str, int]:
        lower = super()._lower_defaults(refusal)
        return {name.removeprefix("top_"): value for name, value in lower.items()}

    def _choice(self, choice: Any, usage: Mapping[str, Any]) -> Reply:
        given = choice.get("logprobs") or {}
        positions = zip(given.get("tokens") or (), given.get("top_logprobs") or (), strict=False)
        # llama.cpp gives them in the form of the chat API.
        logprobs = given.get("content") or [
            {"token": token, "top_logprobs": [{"token": t, "logprob": p} for t, p in top.items()]}
            for token, top in positions
            if top
        ]
        as_chat = {"message": {"content": choice["text"]}, "logprobs": {"content": logprobs}}
        return super()._choice({**choice, **as_chat}, usage)


class OllamaCompletions(Ollama):
    takes_images = False

    def _path(self, base: SplitResult) -> str:
        chat = super()._path(base._replace(path=base.path.removesuffix("/generate")))
        return chat.removesuffix("chat") + "generate"

    def _body(self, request: Request) -> dict[str, Any]:
        body = super()._body(request)
        [message] = body.pop("messages")
        return {**body, "prompt": message["content"], "raw": True}

    def _reply(self, payload: Any) -> Reply:
        return super()._reply({**payload, "message": {"content": payload["response"]}})


def _on_each_provider(api: type[OpenAI]) -> dict[str, type[HttpModel]]:
    others = {k.provider: type(k.__name__, (k, api), {}) for k in (Azure, OpenRouter)}
    return {OpenAI.provider: api, **others}


# The providers of each value of a judge file's `api`.
APIS: Mapping[str | None, Mapping[str, type[HttpModel]]] = {
    None: PROVIDERS,
    "chat": PROVIDERS,
    "responses": _on_each_provider(Responses),
    "completions": {**_on_each_provider(Completions), Ollama.provider: OllamaCompletions},
}
