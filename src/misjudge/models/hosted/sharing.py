"""A server's address and headers, as a file that is passed on may hold them."""

import re
from collections.abc import Mapping
from urllib.parse import parse_qsl, urlencode, urlsplit

from misjudge.models.hosted.connection import LONG, TOKEN, VARIABLE
from misjudge.models.secrets import is_secret_name


def _may_be_secret(name: str, value: str) -> bool:
    return is_secret_name(name) or len(value) >= LONG


def shareable_url(url: str, notes: list[str]) -> str:
    parts = urlsplit(url)
    query = parse_qsl(parts.query, keep_blank_values=True)
    kept = [(name, value) for name, value in query if not _may_be_secret(name, value)]
    bare = parts._replace(
        netloc=parts.netloc.rpartition("@")[2],
        path=TOKEN.sub("HIDDEN", parts.path),
        query=parts.query if kept == query else urlencode(kept),
    )
    if bare != parts:
        notes.append(
            "What may be a credential was left out of base_url in judge.toml. "
            "Give the whole address as --base-url."
        )
    return bare._replace(fragment="").geturl()


def shareable_headers(headers: Mapping[str, str], notes: list[str]) -> dict[str, str]:
    shared = dict(headers)
    for name, value in headers.items():
        written = re.sub("^(?:Bearer|Basic) ", "", VARIABLE.sub("", value))
        if written and _may_be_secret(name, written):
            variable = re.sub(r"\W", "_", f"JUDGE_{name}").upper()
            shared[name] = f"${{{variable}}}"
            notes.append(f"The header {name} was left out of judge.toml. Set {variable} to it.")
    return shared
