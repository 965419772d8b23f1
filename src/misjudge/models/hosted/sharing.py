"""A server's address and headers, as a file that is passed on may hold them."""

import re
from urllib.parse import parse_qsl, urlsplit

from misjudge.models.hosted.connection import LONG, TOKEN, VARIABLE
from misjudge.models.secrets import is_secret_name


class Sharing:
    """Puts variables in the place of credentials, one for each distinct value."""

    def __init__(self) -> None:
        # What the user has to add.
        self.notes: list[str] = []
        self._variables: dict[str, str] = {}

    def url(self, url: str, model: str) -> str:
        parts = urlsplit(VARIABLE.sub("", url))
        in_query = any(_may_be_secret(*pair) for pair in parse_qsl(parts.query))
        if "@" in parts.netloc or TOKEN.search(parts.path) or in_query:
            return self._variable(url, "URL", f"The address of {model}")
        return url

    def header(self, name: str, value: str, model: str) -> str:
        written = re.sub("^(?:Bearer|Basic) ", "", VARIABLE.sub("", value))
        if written and _may_be_secret(name, written):
            return self._variable(value, name, f"The header {name} of {model}")
        return value

    def _variable(self, secret: str, name: str, what: str) -> str:
        if secret not in self._variables:
            number = f"_{len(self._variables) + 1}" if self._variables else ""
            self._variables[secret] = variable = re.sub(r"\W", "_", f"JUDGE_{name}{number}").upper()
            self.notes.append(
                f"{what} may hold a credential. For judge.toml, put it in {variable}."
            )
        return f"${{{self._variables[secret]}}}"


def _may_be_secret(name: str, value: str) -> bool:
    return is_secret_name(name) or len(value) >= LONG
