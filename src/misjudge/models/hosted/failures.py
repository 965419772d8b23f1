"""Classifies a server's error by its status and, since providers differ, by its message."""

import json
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any

_TOO_LONG = re.compile(
    r"context[ _](?:length|size|window|limit)|(?:prompt|input) is too long|request_too_large"
    r"|maximum (?:prompt|model) length|exceeds? the (?:maximum number of tokens|configured limit)",
    re.IGNORECASE,
)
_FILTERED = re.compile(
    "content_filter|content_policy|content management policy|(?:input|prompt) was flagged"
    "|content filtering policy|cyber_policy|bio_policy|policy_violation|invalid_prompt",
    re.IGNORECASE,
)
_QUOTA_SPENT = re.compile(
    r"insufficient_quota|credit balance is too low|reached your specified .{0,20}usage limits"
    r"|billing_(?:hard_limit|not_active)|quotaId\W+\w*PerDay|\blimit: 0\b"
    r"|spend_limit_(?:reached|exceeded)|credit_balance_exhausted",
    re.IGNORECASE,
)
_WRONG_KEY = re.compile("API_KEY_INVALID|API key not valid|valid API key", re.IGNORECASE)
# AWS gives 403 for a token that has expired.
_EXPIRED = re.compile(r"ExpiredToken|(?:token|key|signature)\b[^.]{0,40} expired", re.IGNORECASE)
_WAIT = re.compile(r"""(?:retry in|try again in|retryDelay\W+) ?(\d{1,6}(?:\.\d+)?)(ms|s)\b""")
# Only the start of a body is searched for the cause. The rest may repeat the prompt.
_SEARCHED_CHARACTERS = 20_000


class Kind(Enum):
    # These may go away on a retry.
    TRANSIENT = auto()
    EMPTY = auto()
    TIMEOUT = auto()
    UNREACHABLE = auto()
    RATE_LIMIT = auto()
    # A context that all requests share is full, or this request alone is too long for it.
    CONTEXT_FULL = auto()
    # This is about one request.
    OVERSIZED = auto()
    # These are about one request or about all.
    TOO_LONG = auto()
    FILTERED = auto()
    REJECTED = auto()
    FORBIDDEN = auto()
    # The server says not to try again, whatever the status suggests.
    FINAL = auto()
    # With these, no request can succeed.
    WRONG_KEY = auto()
    NOT_FOUND = auto()
    REDIRECTED = auto()
    QUOTA_SPENT = auto()
    UNTRUSTED = auto()
    PROXY_LOGIN = auto()


# What each value of the header x-should-retry makes of a kind.
_OVERRULED = {
    ("false", Kind.TRANSIENT): Kind.FINAL,
    ("false", Kind.RATE_LIMIT): Kind.FINAL,
    ("false", Kind.CONTEXT_FULL): Kind.TOO_LONG,
    ("true", Kind.REJECTED): Kind.TRANSIENT,
}


@dataclass
class Failure(Exception):  # noqa: N818 - it is mostly passed as a value
    kind: Kind
    cause: str
    # The seconds that the server asks for.
    wait: float | None = None


def from_status(status: int, text: str, headers: Mapping[str, str]) -> Failure:
    text = text[:_SEARCHED_CHARACTERS]
    wait = _retry_after(text, headers)
    kind = _kind(status, text, wait)
    kind = _OVERRULED.get((headers.get("x-should-retry", ""), kind), kind)
    return Failure(kind, f"HTTP {status}: {message_of(text)}", wait)


def status_inside(payload: Any) -> int | None:
    """The status of an error that came with HTTP 200. None if there is no error."""
    body = payload[0] if isinstance(payload, list) and payload else payload
    if not isinstance(body, dict):
        return None
    choices = body.get("choices")
    first = choices[0] if isinstance(choices, list) and choices else None
    error = body.get("error") or (first.get("error") if isinstance(first, dict) else None)
    if not error:
        return None
    code = str(error.get("code")) if isinstance(error, dict) else ""
    if re.fullmatch(r"[45]\d\d", code):
        return int(code)
    words = {"rate_limit": 429, "invalid_api_key": 401, "authentication": 401, "not_found": 404}
    # A failed reply of the Responses API has one of these codes.
    words |= dict.fromkeys(("content_filter", "_policy", "invalid_prompt", "_image", "image_"), 400)
    return next((status for word, status in words.items() if word in str(error)), 500)


def _kind(status: int, text: str, wait: float | None) -> Kind:
    if _QUOTA_SPENT.search(text) or (status == 402 and wait is None):
        return Kind.QUOTA_SPENT
    if status == 413 or (status in (400, 422, 500) and _TOO_LONG.search(text)):
        return Kind.CONTEXT_FULL if status == 500 else Kind.TOO_LONG
    if status in (400, 403) and _FILTERED.search(text):
        return Kind.FILTERED
    if status == 401 or (status == 400 and _WRONG_KEY.search(text)):
        return Kind.WRONG_KEY
    if status == 403 and _EXPIRED.search(text):
        return Kind.WRONG_KEY
    if status in (402, 429):
        # More tokens than the account may use in a minute, so that no wait would help.
        return Kind.OVERSIZED if "Request too large" in text else Kind.RATE_LIMIT
    if status in (408, 409, 425) or status >= 500:
        return Kind.TRANSIENT
    if status < 400:
        return Kind.REDIRECTED
    others = {403: Kind.FORBIDDEN, 404: Kind.NOT_FOUND, 405: Kind.NOT_FOUND, 407: Kind.PROXY_LOGIN}
    return others.get(status, Kind.REJECTED)


def message_of(text: str) -> str:
    """The server's error message, taken out of the usual JSON wrappers."""
    try:
        body = json.loads(text)
        error = (body[0] if isinstance(body, list) else body)["error"]
        text = str(error["message"] if isinstance(error, dict) else error)
        # OpenRouter passes the provider's message on here.
        text += f" ({error['metadata']['raw']})"
    except (ValueError, LookupError, TypeError, RecursionError):
        pass
    return " ".join(text[:_SEARCHED_CHARACTERS].split())[:400] or "(empty)"


def _retry_after(text: str, headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    try:
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    except (KeyError, ValueError, OverflowError):
        stated = _WAIT.search(text)
        return float(stated[1]) * (0.001 if stated[2] == "ms" else 1) if stated else None
