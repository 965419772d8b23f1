"""The base class of the HTTP providers. It chooses the API key and makes each attempt."""

import json
import os
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar
from urllib.parse import SplitResult, urlsplit

from misjudge.core import InputError, JudgeError
from misjudge.models.base import Model, Reply, Request
from misjudge.models.hosted import failures
from misjudge.models.hosted.bearer_token import BearerToken
from misjudge.models.hosted.connection import Connection, expand_variables, origin
from misjudge.models.hosted.failures import Failure, Kind
from misjudge.models.hosted.retries import Retries
from misjudge.models.hosted.sharing import CredentialVariables
from misjudge.models.minute_limit import MinuteLimit
from misjudge.models.secrets import is_secret_name

TIMEOUT = 600.0
# The token that replaces an expired one may itself be about to expire.
_TOKENS_TO_TRY = 3

_ADVICE = {
    Kind.QUOTA_SPENT: "The account's quota is spent. Add credit, then run the same command again.",
    Kind.RATE_LIMIT: "The rate limit doesn't lift, so the quota may be spent. "
    "Run the same command again later, or stay under it with --rpm and --tpm.",
    **dict.fromkeys(
        (Kind.REJECTED, Kind.TOO_LONG, Kind.FILTERED, Kind.EMPTY),
        "A tiny request fails too, so check the model's name and the judge's settings.",
    ),
    Kind.FINAL: "The server says not to try again. Fix that, then run the same command again.",
    Kind.REDIRECTED: "Redirects are not followed. Give the final address as --base-url.",
    Kind.TIMEOUT: "Check that the server is running, or raise --timeout.",
    Kind.UNTRUSTED: "For a private certificate authority, set SSL_CERT_FILE to its PEM file. "
    "If the server has no TLS, write http:// in its address.",
    Kind.PROXY_LOGIN: "Put the login in the proxy's variable, as in http://user:password@host:3128.",
}
_DEFAULT_ADVICE = "It keeps failing. Check that the server is running and that --base-url is right."


class HttpModel(Model):
    caches_prompts = takes_images = True
    provider: ClassVar[str]
    default_url: ClassVar[str]
    url_variable: ClassVar[str | None] = None
    key_variable: ClassVar[str | None] = None

    def __init__(
        self,
        name: str,
        base_url: str | None,
        api_key_env: str | None,
        headers: Mapping[str, str],
        timeout: float | None,
        token_provider: Callable[[], Any] | None = None,
    ) -> None:
        self.name = name
        self.timeout = timeout or TIMEOUT
        self._url, self._headers = (base_url or self._configured_url()).strip(), headers
        url = expand_variables("base_url", self._url)
        is_official = self._is_official(origin(url))
        # The provider's own key goes to no other host, unless the user names it.
        is_named = base_url is None or self._is_named_in_environment(url)
        self._key_env = api_key_env or (self.key_variable if is_official or is_named else None)
        self._key_env = None if token_provider else self._key_env
        self._key = os.environ.get(self._key_env or "", "").strip()
        has_own_key = any(map(is_secret_name, headers))
        self._needs_key = bool(api_key_env or (self._key_env and is_official and not has_own_key))
        parts = urlsplit(url)
        full = parts._replace(path=self._path(parts._replace(path=parts.path.rstrip("/"))))
        self.connection = Connection(full.geturl(), self._own_headers(self._key), headers)
        if token_provider and (api_key_env or self.connection.has_authorization):
            raise InputError(
                "token_provider gives the key. Remove api_key_env, any authorization header and "
                "any login in the base URL."
            )
        self.token = (
            BearerToken(token_provider, self.connection.secrets) if token_provider else None
        )
        # Set for --rpm and --tpm. Models that have the same `quota` share one.
        self.limit: MinuteLimit | None = None
        self.quota = origin(url), name
        address, extras = self.connection.address, self.connection.extras_digest
        identity = {"provider": self.provider, "model": name, "endpoint": address}
        self.identity = {**identity, "extras": extras} if extras else identity
        self._retries = Retries(self._attempt, self.explain)
        # Our default parameters that the server refused, with the values to send instead.
        self._adapted: dict[str, int] = {}

    def _configured_url(self) -> str:
        return os.environ.get(self.url_variable or "") or self.default_url

    def _is_named_in_environment(self, url: str) -> bool:
        """Whether the user has set this host in the provider's variable, beside its key."""
        has_url = bool(self.key_variable and os.environ.get(self.url_variable or ""))
        return has_url and origin(url) == origin(self._configured_url())

    def _is_official(self, url_origin: tuple[str, str, int]) -> bool:
        return url_origin == origin(self.default_url)

    @abstractmethod
    def _path(self, base: SplitResult) -> str: ...

    @abstractmethod
    def _body(self, request: Request) -> dict[str, Any]: ...

    @abstractmethod
    def _reply(self, payload: Any) -> Reply:
        """Parses a body. May raise Failure, or any error that a wrong shape causes."""

    def _own_headers(self, key: str) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"} if key else {}

    def _lower_defaults(self, refusal: str) -> Mapping[str, int]:
        """Lower values to try for those of our default parameters that this error names."""
        return {}

    def shareable(self, sharing: CredentialVariables) -> dict[str, Any]:
        """Its settings for a judge file, without credentials."""
        is_default = self._url == getattr(self, "default_url", None)
        return {
            "base_url": None if is_default else sharing.url(self._url, self.name),
            "api_key_env": self._key_env if self._key else None,
            "headers": {k: sharing.header(k, v, self.name) for k, v in self._headers.items()},
        }

    def as_sent(self, request: Request) -> dict[str, Any]:
        """The address, without credentials or a query, and the body of the first attempt."""
        return {"url": self.connection.address, "body": self._body(request)}

    @property
    def retries(self) -> int:  # type: ignore[override]
        return self._retries.count

    def check_key(self) -> None:
        if self._needs_key and not self._key:
            raise JudgeError(
                f"{self.provider}:{self.name} needs a key, and {self._key_env} is not set. "
                "Set it, or name another variable with --api-key-env."
            )

    async def __call__(self, request: Request) -> Reply:
        self.check_key()
        return await self._retries(request)

    def prepare(self, request: Request) -> tuple[dict[str, Any], dict[str, int]]:
        """The body to send, and those of our defaults in it that had to be lowered."""
        body = self._body(request)
        adapted = {k: v for k, v in self._adapted.items() if k in body and k not in request.params}
        return body | adapted, adapted

    async def _attempt(self, request: Request) -> Reply | Failure:
        body, adapted = self.prepare(request)
        result = await self._send(request, body)
        if isinstance(result, Reply):
            return replace(result, adapted=adapted) if adapted else result
        offered = self._lower_defaults(result.cause) if result.kind is Kind.REJECTED else {}
        ours = body.keys() - request.params.keys()
        if lower := {k: value for k, value in offered.items() if k in ours and value < body[k]}:
            self._adapted |= lower
            return await self._attempt(request)
        return result

    async def _send(self, request: Request, body: Mapping[str, Any]) -> Reply | Failure:
        """Sends within the limits, and again with a new token if the old one is refused."""
        post = partial(self._post_with_token, self.token) if self.token else self._post
        for _ in range(_TOKENS_TO_TRY if self.token else 1):
            if self.limit:
                result = await self.limit.run(request, lambda: post(body), self._retries.check)
            else:
                result = await post(body)
            if not _is_refused_key(result):
                break
        return result

    async def _post_with_token(
        self, token: BearerToken, body: Mapping[str, Any]
    ) -> Reply | Failure:
        text, number = await token.current()
        if _is_refused_key(result := await self._post(body, text)):
            token.refused(number)
        return result

    async def _post(self, body: Mapping[str, Any], token: str = "") -> Reply | Failure:
        import aiohttp

        try:
            response, text = await self.connection.post(body, self.timeout, token)
            return self.read(response.status, text, response.headers)
        except Failure as failure:
            return failure
        except (aiohttp.ClientError, TimeoutError) as error:
            return self.transport_failure(error)

    def transport_failure(self, error: Exception) -> Failure:
        kind, cause = self._transport_cause(error)
        return Failure(kind, self.connection.secrets.hide(cause))

    def _transport_cause(self, error: Exception) -> tuple[Kind, str]:
        import aiohttp

        if isinstance(error, aiohttp.ClientHttpProxyError):
            kind = Kind.PROXY_LOGIN if error.status == 407 else Kind.UNREACHABLE
            return kind, f"the proxy answered HTTP {error.status}"
        if isinstance(error, aiohttp.ClientSSLError) and "EOF" not in str(error):
            return Kind.UNTRUSTED, str(error.os_error)
        if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            return Kind.UNREACHABLE, str(error).replace(" ssl:default", "")
        if isinstance(error, TimeoutError):
            return Kind.TIMEOUT, f"no reply within {self.timeout:g} s"
        return Kind.TRANSIENT, f"the connection broke ({str(error)[:200]})"

    def read(self, status: int, text: str, headers: Mapping[str, str]) -> Reply | Failure:
        secrets = self.connection.secrets
        if status != 200:
            return failures.from_status(status, secrets.hide(text), headers)
        try:
            payload = json.loads(secrets.hide_in_reply(text))
            if inside := failures.status_inside(payload):
                return failures.from_status(inside, secrets.hide(text), headers)
            return self._reply(payload).within_limit()
        except Failure as failure:
            return failure
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError):
            shown = failures.message_of(secrets.hide(text))
            return Failure(Kind.TRANSIENT, f"a body that is not a reply: {shown}")

    def explain(self, failure: Failure) -> str:
        advice = _ADVICE.get(failure.kind, _DEFAULT_ADVICE)
        is_denied = failure.kind in (Kind.WRONG_KEY, Kind.FORBIDDEN)
        if is_denied and self.token:
            advice = "Check that token_provider gives a new token, with access to this model."
        elif is_denied and self._key:
            advice = f"Check the key in {self._key_env}."
        elif is_denied:
            advice = "Name the variable that holds the key with --api-key-env, or check headers."
        elif failure.kind is Kind.NOT_FOUND:
            advice = f"Check the model's name, '{self.name}', and --base-url (often ending in /v1)."
        elif failure.wait:
            advice = f"It asks for a wait of {failure.wait:,.0f} s. {advice}"
        if proxy := urlsplit(self.connection.proxy or "").netloc.rpartition("@")[2]:
            advice += f" Calls go through the proxy {proxy}; a host in NO_PROXY bypasses it."
        return f"{self.connection.address} failed: {failure.cause.rstrip('.')}. {advice}"

    async def close(self) -> None:
        await self.connection.close()


def _is_refused_key(result: Reply | Failure) -> bool:
    return isinstance(result, Failure) and result.kind is Kind.WRONG_KEY
