"""A bearer token that expires, from the function that a judge file names as `token_provider`."""

import asyncio
import re
from collections.abc import Callable
from typing import Any

from misjudge.core import InputError, JudgeError
from misjudge.core.threads import DaemonThreads
from misjudge.models.secrets import Secrets

SECONDS_TO_FETCH = 120.0
# The function's error may quote a token that we have never seen.
_LIKE_A_TOKEN = re.compile(r"(?=[\w.+/=~-]*\d)[\w.+/=~-]{20,}")


class BearerToken:
    def __init__(self, provide: Callable[[], Any], secrets: Secrets) -> None:
        """`provide` fails with an InputError. Every token is added to `secrets`."""
        self._provide, self._secrets = provide, secrets
        self._lock = asyncio.Lock()
        self._token = ""
        self._error: JudgeError | None = None
        # How many have been fetched. The function may give the same text twice.
        self._count = 0

    async def current(self) -> tuple[str, int]:
        """The token and its number. One caller fetches it, and the others wait for that."""
        async with self._lock:
            if not self._token and not self._error:
                try:
                    self._token, self._count = await self._fetch(), self._count + 1
                except InputError as error:
                    cause = _LIKE_A_TOKEN.sub("[hidden]", self._secrets.hide(str(error))).rstrip(
                        "."
                    )
                    self._error = JudgeError(f"{cause}. Fix that, then run the same command again.")
        if self._error:
            raise self._error
        return self._token, self._count

    def refused(self, number: int) -> None:
        """Drops that token, unless a newer one has already replaced it."""
        if number == self._count:
            self._token = ""

    async def _fetch(self) -> str:
        try:
            with DaemonThreads() as threads:
                given = await asyncio.wait_for(threads.run(self._provide), SECONDS_TO_FETCH)
        except TimeoutError:
            raise InputError(f"token_provider gave no token in {SECONDS_TO_FETCH:g} s") from None
        token = given.strip().removeprefix("Bearer ") if isinstance(given, str) else ""
        if not re.fullmatch("[!-~]+", token):
            # What it returned may hold the token, so only its type is shown.
            raise InputError(
                f"token_provider returned no token, but a value of type {type(given).__name__}. "
                "It must return the token as a string, with no spaces"
            )
        self._secrets.add([token])
        return token
