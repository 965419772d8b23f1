"""The wire formats of OpenAI's Batch and Anthropic's Message Batches."""

import asyncio
import io
import json
import logging
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar
from urllib.parse import quote, urlencode, urlsplit

from misjudge.core import InputError
from misjudge.models.base import Reply
from misjudge.models.hosted import failures, retries
from misjudge.models.hosted.connection import origin
from misjudge.models.hosted.failures import Failure, Kind
from misjudge.models.hosted.model import HttpModel
from misjudge.models.hosted.providers import OpenAI
from misjudge.models.pending_batches import Batch

# It is slow to import, and an audit of a function has no use for it.
if TYPE_CHECKING:
    from aiohttp import ClientResponse

log = logging.getLogger(__name__)

T = TypeVar("T")
OnResult = Callable[[str, Reply | Failure], None]

# A wait for a batch survives an outage of about a quarter of an hour.
_TRIES = 26
_PAGE = 100


@dataclass(frozen=True)
class RemoteBatch:
    """A batch as the server describes it."""

    id: str
    created: float
    state: str
    has_ended: bool
    size: int
    label: str | None = None
    result_urls: Sequence[str] = ()
    # Why the whole batch failed.
    error: str = ""
    is_past_token_cap: bool = False


class BatchApi(ABC):
    """Every method that calls the server may raise Failure."""

    most_requests: ClassVar[int]
    # A little under the provider's limit, to leave room for what surrounds the requests.
    most_bytes: ClassVar[int]
    # The query parameter that asks for a list's next page.
    _cursor: ClassVar[str]
    # The path of the list of batches.
    _path: str

    def __init__(self, model: HttpModel) -> None:
        self._model = model
        self._address = urlsplit(model.connection.url)
        self._has_answered = False

    @abstractmethod
    def line(self, key: str, body: Mapping[str, Any]) -> bytes:
        """One request of a batch."""

    @abstractmethod
    async def upload(self, lines: Sequence[bytes]) -> Callable[[Batch], bytes]:
        """Does what is free of charge, and returns what makes the body for `create`."""

    @abstractmethod
    def _remote(self, payload: Any) -> RemoteBatch: ...

    @abstractmethod
    def _result(self, line: Any) -> Reply | Failure: ...

    @abstractmethod
    def _may_be(self, remote: RemoteBatch, batch: Batch) -> bool: ...

    async def create(self, body: bytes) -> str:
        """It is tried once: neither API has an idempotency key, so a retry could pay twice."""
        import aiohttp

        data = aiohttp.BytesIOPayload(io.BytesIO(body), content_type="application/json")
        return (await self._json("POST", self._url(self._path), self._remote, data=data)).id

    async def status(self, batch_id: str) -> RemoteBatch:
        url = self._url(f"{self._path}/{quote(batch_id, safe='')}")
        return await self._retry(partial(self._json, "GET", url, self._remote))

    async def newest(self) -> float:
        """When the newest batch was made, by the server's clock."""
        listed, _ = await self._page(limit=1)
        return listed[0].created if listed else 0.0

    async def find(self, batch: Batch) -> list[str]:
        """The ids of the server's batches that may be this one, oldest first."""
        listed, has_more = await self._page(limit=_PAGE)
        while has_more and listed[-1].created >= batch.after:
            page, has_more = await self._page(limit=_PAGE, **{self._cursor: listed[-1].id})
            listed += page
        return [remote.id for remote in reversed(listed) if self._may_be(remote, batch)]

    async def read_results(self, remote: RemoteBatch, on_result: OnResult) -> None:
        """After a broken download, a result can be passed on a second time."""
        for url in remote.result_urls:
            await self._retry(partial(self._download, url, on_result))

    async def _download(self, url: str, on_result: OnResult) -> None:
        async with self._open("GET", url) as response:
            async for line in _lines(response):
                if line.strip():
                    on_result(*_parse(line, lambda row: (row["custom_id"], self._result(row))))

    async def _page(self, **query: str | int) -> tuple[list[RemoteBatch], bool]:
        def read(page: Any) -> tuple[list[RemoteBatch], bool]:
            return [*map(self._remote, page["data"])], bool(page["data"] and page.get("has_more"))

        return await self._retry(partial(self._json, "GET", self._url(self._path, **query), read))

    def _url(self, path: str, **query: str | int) -> str:
        joined = "&".join(filter(None, (self._address.query, urlencode(query))))
        return self._address._replace(path=path, query=joined).geturl()

    async def _retry(self, attempt: Callable[[], Awaitable[T]]) -> T:
        # A server that has never answered most likely has the wrong address.
        for tries in range(_TRIES - 1 if self._has_answered else 2):
            try:
                return await attempt()
            except Failure as failure:
                if failure.kind not in retries.TRIES:
                    raise
                log.info("Trying again: %s", failure.cause)
                asked = min(failure.wait or 0, retries.LONGEST_WAIT)
                await asyncio.sleep(max(retries.backoff(tries), asked))
        return await attempt()

    async def _json(self, method: str, url: str, read: Callable[[Any], T], **body: Any) -> T:
        async with self._open(method, url, **body) as response:
            return _parse(await response.read(), read)

    @asynccontextmanager
    async def _open(self, method: str, url: str, **body: Any) -> AsyncIterator["ClientResponse"]:
        import aiohttp

        model = self._model
        try:
            async with model.connection.open(method, url, model.timeout, **body) as response:
                if response.status != 200:
                    text = model.connection.secrets.hide(await response.text(errors="replace"))
                    raise failures.from_status(response.status, text, response.headers)
                self._has_answered = True
                yield response
        except (aiohttp.ClientError, TimeoutError) as error:
            raise model.transport_failure(error) from None


async def _lines(response: "ClientResponse") -> AsyncIterator[bytes]:
    """aiohttp's own reader of lines refuses one as long as a reply with token probabilities."""
    rest = b""
    async for chunk in response.content.iter_any():
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            yield line
    yield rest


def _parse(content: bytes, read: Callable[[Any], T]) -> T:
    try:
        return read(json.loads(content))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Failure(Kind.TRANSIENT, "a body that the batch API should not send") from None


class OpenAIBatches(BatchApi):
    most_requests, most_bytes = 50_000, 199_000_000
    _cursor = "after"
    _ENDED = ("completed", "failed", "expired", "cancelled")

    def __init__(self, model: HttpModel) -> None:
        super().__init__(model)
        assert isinstance(model, OpenAI)
        self._root = self._address.path.removesuffix(f"/{model.route}")
        self._path, self._endpoint = f"{self._root}/batches", f"/v1/{model.route}"

    def line(self, key: str, body: Mapping[str, Any]) -> bytes:
        request = {"custom_id": key, "method": "POST", "url": self._endpoint, "body": body}
        return json.dumps(request).encode()

    async def upload(self, lines: Sequence[bytes]) -> Callable[[Batch], bytes]:
        import aiohttp

        async def attempt() -> str:
            form = aiohttp.FormData({"purpose": "batch"})
            form.add_field("file", io.BytesIO(b"\n".join(lines)), filename="misjudge.jsonl")
            url = self._url(f"{self._root}/files")
            return await self._json("POST", url, lambda file: str(file["id"]), data=form)

        body = {"input_file_id": await self._retry(attempt), "endpoint": self._endpoint}
        body["completion_window"] = "24h"
        return lambda batch: json.dumps({**body, "metadata": {"misjudge": batch.label}}).encode()

    def _remote(self, payload: Any) -> RemoteBatch:
        state = payload["status"]
        files = filter(None, (payload.get("output_file_id"), payload.get("error_file_id")))
        errors = (payload.get("errors") or {}).get("data") or [{}]
        error = (errors[0].get("message") or "no reason is given") if state == "failed" else ""
        return RemoteBatch(
            str(payload["id"]),
            float(payload["created_at"]),
            state,
            has_ended=state in self._ENDED,
            size=(payload.get("request_counts") or {}).get("total", 0),
            label=(payload.get("metadata") or {}).get("misjudge"),
            result_urls=[self._url(f"{self._root}/files/{quote(f)}/content") for f in files],
            error=self._model.connection.secrets.hide(error),
            is_past_token_cap=errors[0].get("code") == "token_limit_exceeded",
        )

    def _result(self, line: Any) -> Reply | Failure:
        if response := line.get("response"):
            return self._model.read(response["status_code"], json.dumps(response["body"]), {})
        cause = failures.message_of(self._model.connection.secrets.hide(json.dumps(line)))
        return Failure(Kind.TRANSIENT, cause)

    def _may_be(self, remote: RemoteBatch, batch: Batch) -> bool:
        return remote.label == batch.label


class AnthropicBatches(BatchApi):
    most_requests, most_bytes = 100_000, 255_000_000
    _cursor = "after_id"
    # The status with which each type of error comes outside a batch.
    _STATUSES: ClassVar = {
        "invalid_request_error": 400,
        "authentication_error": 401,
        "billing_error": 402,
        "permission_error": 403,
        "not_found_error": 404,
        "request_too_large": 413,
        "rate_limit_error": 429,
    }

    def __init__(self, model: HttpModel) -> None:
        super().__init__(model)
        self._path = f"{self._address.path}/batches"

    def line(self, key: str, body: Mapping[str, Any]) -> bytes:
        return json.dumps({"custom_id": key, "params": body}).encode()

    async def upload(self, lines: Sequence[bytes]) -> Callable[[Batch], bytes]:
        return lambda _: b'{"requests": [%b]}' % b",".join(lines)

    def _remote(self, payload: Any) -> RemoteBatch:
        batch_id, state, url = payload["id"], payload["processing_status"], payload["results_url"]
        if not self._is_on_server(url):
            # The key goes to no other host. A gateway may pass on the provider's own address.
            url = self._url(f"{self._path}/{quote(batch_id, safe='')}/results")
        return RemoteBatch(
            batch_id,
            datetime.fromisoformat(payload["created_at"]).timestamp(),
            state,
            has_ended=state == "ended",
            size=sum(payload["request_counts"].values()),
            result_urls=[url],
        )

    def _is_on_server(self, url: str | None) -> bool:
        try:
            return origin(url or "") == origin(self._address.geturl())
        except InputError:
            return False

    def _result(self, line: Any) -> Reply | Failure:
        result = line["result"]
        if result["type"] == "succeeded":
            return self._model.read(200, json.dumps(result["message"]), {})
        if result["type"] == "errored":
            status = self._STATUSES.get(result["error"]["error"]["type"], 500)
            return self._model.read(status, json.dumps(result["error"]), {})
        return Failure(Kind.TRANSIENT, f"the batch gave it up as {result['type']}")

    def _may_be(self, remote: RemoteBatch, batch: Batch) -> bool:
        """A batch takes no label, and only its results show the ids of its requests."""
        return remote.created > batch.after and remote.size == batch.size


BATCH_APIS: Mapping[str, type[BatchApi]] = {"openai": OpenAIBatches, "anthropic": AnthropicBatches}
