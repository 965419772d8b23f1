"""An HTTP connection to one URL, with its headers, proxy, certificates and body size limit."""

import base64
import hashlib
import json
import os
import re
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from misjudge.core import InputError, limits
from misjudge.core.network import proxy_for, ssl_context
from misjudge.models.hosted.failures import Failure, Kind
from misjudge.models.secrets import Secrets, is_secret_name

# It is imported for the first request, so that other judges don't wait a tenth of a second for it.
if TYPE_CHECKING:
    import aiohttp

VARIABLE = re.compile(r"\$\{(\w+)\}")
# Changing these can't change a reply. Any other header may choose a model, as at a gateway.
_AUTH_KEYS = ("authorization", "proxy-authorization", "api-key", "x-api-key", "cookie", "key")
# A value of this length may be a credential, whatever its name.
SECRET_LENGTH = 20
PATH_TOKEN = re.compile(rf"(?<=/)(?=[^/]*\d)[^/]{{{SECRET_LENGTH},}}")
_SECONDS_TO_CONNECT = 5


class Connection:
    def __init__(
        self, url: str, own_headers: Mapping[str, str], user_headers: Mapping[str, str]
    ) -> None:
        parts = urlsplit(url)
        bare = parts._replace(netloc=parts.netloc.rpartition("@")[2], fragment="")
        self.url = bare.geturl()
        # A URL can hold a credential before its host, in its path or in its query.
        tokens = PATH_TOKEN.findall(bare.path)
        self.address = bare._replace(path=PATH_TOKEN.sub("[hidden]", bare.path), query="").geturl()
        self.proxy = proxy_for(bare)
        given = {k: expand_variables(f"The header {k}", v) for k, v in user_headers.items()}
        headers = [*own_headers.items(), *_basic_auth(parts, own_headers), *given.items()]
        self._headers = {name.lower(): _check_header(name, value) for name, value in headers}
        query = parse_qsl(parts.query, keep_blank_values=True)
        extras = [f"{k}={v}" for k, v in (*given.items(), *query) if k.lower() not in _AUTH_KEYS]
        # A digest of the headers and query, which can choose a model but may hold a secret.
        digest = hashlib.sha256(json.dumps(sorted([*extras, *tokens])).encode()).hexdigest()[:16]
        self.extras_digest = digest if extras or tokens else None
        variables = (name for text in user_headers.values() for name in VARIABLE.findall(text))
        self.secrets = Secrets(
            [
                *(value for name, value in (*headers, *query) if is_secret_name(name)),
                *(value for value in (*given.values(), *tokens) if len(value) >= SECRET_LENGTH),
                *map(os.environ.get, variables),
                *(parts.password, parts.query, urlsplit(self.proxy or "").password),
            ]
        )
        self._session: aiohttp.ClientSession | None = None

    @property
    def has_authorization(self) -> bool:
        return "authorization" in self._headers

    async def post(
        self, body: Mapping[str, Any], seconds: float, token: str = ""
    ) -> tuple["aiohttp.ClientResponse", str]:
        """The response and its text. Raises ClientError, TimeoutError or Failure."""
        async with self.open("POST", self.url, seconds, token, json=body) as response:
            content = bytearray()
            async for chunk in response.content.iter_any():
                content += chunk
                if len(content) > limits.BODY_BYTES:
                    cause = f"a body past the limit of {limits.BODY_BYTES:,} bytes"
                    raise Failure(Kind.OVERSIZED, cause)
            return response, content.decode(errors="replace").removeprefix("\ufeff")

    def open(
        self, method: str, url: str, seconds: float, token: str = "", **more: Any
    ) -> AbstractAsyncContextManager["aiohttp.ClientResponse"]:
        """A request with the credentials, so `url` must have the origin of `self.url`."""
        import aiohttp

        if self._session is None:
            is_secure = any(each.startswith("https") for each in (self.url, self.proxy or ""))
            context = ssl_context() if is_secure else True
            connector = aiohttp.TCPConnector(limit=0, ssl=context)
            self._session = aiohttp.ClientSession(connector=connector)
        return self._session.request(
            method,
            url,
            # Not on the session, whose headers aiohttp also sends to the proxy.
            headers=(self._headers | {"authorization": f"Bearer {token}"})
            if token
            else self._headers,
            proxy=self.proxy,
            allow_redirects=False,
            timeout=_timeout(seconds),
            **more,
        )

    async def close(self) -> None:
        if self._session:
            await self._session.close()


@cache
def _timeout(seconds: float) -> "aiohttp.ClientTimeout":
    import aiohttp

    return aiohttp.ClientTimeout(total=seconds, sock_connect=_SECONDS_TO_CONNECT)


def origin(url: str) -> tuple[str, str, int]:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname:
            parts.hostname.encode("idna")
            return parts.scheme, parts.hostname, parts.port or {"http": 80}.get(parts.scheme, 443)
    except ValueError:
        pass
    raise InputError("The base URL must look like http://localhost:8000/v1 or https://host/v1.")


def expand_variables(place: str, value: str) -> str:
    """Replaces each ${NAME} with that environment variable. `place` is for the error."""
    for name in VARIABLE.findall(value):
        if not os.environ.get(name):
            raise InputError(f"{place} needs the variable {name}. Set it.")
    return VARIABLE.sub(lambda match: os.environ[match[1]].strip(), value)


def _check_header(name: str, value: str) -> str:
    if not re.fullmatch(r"[\w.-]+", name, re.ASCII) or not value.isprintable():
        raise InputError(
            f"The header {name.partition(':')[0]!r} can't be sent: its name has a space or a sign, "
            "or its value has a line break or an invisible character. Copy it or the key again."
        )
    return value


def _basic_auth(parts: SplitResult, own_headers: Mapping[str, str]) -> list[tuple[str, str]]:
    if parts.username is None:
        return []
    if "Authorization" in own_headers:
        raise InputError("The base URL holds a login, and a key is set too. Give only one of them.")
    login = unquote(f"{parts.username}:{parts.password or ''}")
    return [("Authorization", f"Basic {base64.b64encode(login.encode()).decode()}")]
