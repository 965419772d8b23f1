"""Prompt templates, and the checks that one shows the judge what its author meant."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any

from misjudge.core import InputError, Note
from misjudge.core.text import readable
from misjudge.data.columns import Columns
from misjudge.data.names import ALL_TEXT_FIELDS, SYNONYMS, TEXT_FIELDS, plain_name
from misjudge.models.base import Message

FIELD = re.compile(r"\{\{ *(\w+) *\}\}|\{(\w+)\}")
# Anything that another template engine might fill in: {name}, {{ item.name }}, {% if name %}, $name
_EXPRESSION = re.compile(r"\{\{?[ %]*[^\W\d][\w .|!:%\[\]-]{0,80}\}\}?|\$[a-z_]{4,}")
_TYPO_SIMILARITY = 0.8
_SLOT_NAME = re.compile(r"(?<![^\W_])(?:[ab]|first|second|one|two)(?![^\W_])|[12]", re.IGNORECASE)
NO_SEGMENTS = "the prompt doesn't show each response once, one after the other and in the same form"
# What only another engine would fill in, and that engine. The first that matches counts.
_OTHER_SYNTAX = {
    r"\{%[-+]? *(?:if|for|set|raw)\b.*?%\}|\{\{-? *[\w.]+ *\|[^{}\n]*\}\}": '"jinja"',
    r"\{\{\{ *[\w.]+ *\}\}\}|\{\{[#^&] *[\w.]+ *\}\}": '"mustache"',
    r"\{\{ *[^\W\d]\w*[.\[][^{}\n]*\}\}": '"jinja" or "mustache"',
    r"\{\{\s*[\"'][^{}\n]{0,40}|\{[^\W\d]\w*(?:![rsa]|:[<>^.]\w+|\[\w+\])\}": '"format"',
    # Both {question} and {{...}}.
    r"(?s)\A(?=.*?(?<!\{)\{\w+\}(?!\})).*?(\{\{[^{}\n]{1,40}\}\})": '"format"',
}


class TemplateError(InputError):
    """A template or a render hook fails on one case. An audit loses only that trial."""


@dataclass(frozen=True)
class Template:
    """Messages with fields. Everything but the fields is sent exactly as it was written."""

    messages: Sequence[Message]
    # From each name that the prompt may use to the case's field. Other braces are left alone.
    names: Mapping[str, str]

    @property
    def placeholders(self) -> list[str]:
        """Every name in braces, in order."""
        matches = (m for message in self.messages for m in FIELD.finditer(message["content"]))
        return [match[1] or match[2] for match in matches]

    @cached_property
    def fields(self) -> list[str]:
        return [self.names[name] for name in self.placeholders if name in self.names]

    @property
    def unfilled(self) -> list[str]:
        """The expressions that look like fields, but are sent as written."""
        return list(dict.fromkeys(_EXPRESSION.findall(self.wording)))

    @property
    def wording(self) -> str:
        """The prompt's own text, without any case."""
        return "\n".join(message["content"] for message in self.render({}))

    @property
    def other_syntax(self) -> Note | None:
        """A warning, if the prompt seems to be written for a template engine."""
        text = "\n".join(message["content"] for message in self.messages)
        for pattern, syntax in _OTHER_SYNTAX.items():
            if match := re.search(pattern, text):
                return Note(
                    "other_template_syntax",
                    "The prompt has {found}, which looks like a template engine's syntax. Only "
                    "plain fields are filled in, and other braces are sent as written. If your own "
                    "code uses an engine, give --template, or set template = {syntax} in the "
                    "judge file.",
                    found=match[match.lastindex or 0],
                    syntax=syntax,
                )
        return None

    @property
    def has_logic(self) -> bool:
        """Whether its text depends on the case in other ways than through fields."""
        return False

    def shows_verbatim(self, field: str) -> bool:
        """Whether it only prints the field, so that any text can take its place."""
        return True

    def field_of(self, placeholder: re.Match[str]) -> str | None:
        """The case's field for a match of FIELD."""
        return self.names.get(placeholder[1] or placeholder[2])

    def render(self, fields: Mapping[str, Any]) -> list[Message]:
        def fill(match: re.Match[str]) -> str:
            name = self.field_of(match)
            return match[0] if name is None else readable(fields.get(name))

        # One pass, so that braces in the data are never expanded.
        return [
            {**message, "content": FIELD.sub(fill, message["content"])} for message in self.messages
        ]


def checked_template(
    messages: Sequence[Message], columns: Columns, responses: Sequence[str]
) -> Template:
    """Raises InputError if the prompt misspells a field, or lacks one of `responses`."""
    exact = Template(messages, field_names(columns, responses))
    # Beside {answer}, an {Answer} is more likely a part of the reply's format.
    others = in_any_case(exact.placeholders, exact.names)
    # So is a {Score}, and the column `score` may hold the true one.
    texts = {*ALL_TEXT_FIELDS, *responses} - {*exact.fields}
    unused = {name: field for name, field in others.items() if field in texts}
    template = Template(messages, {**exact.names, **unused})
    try:
        for expression in template.unfilled:
            _reject_if_meant_as_field(expression, template, columns)
        require_responses(template, responses, columns)
    except InputError as error:
        raise InputError(f"{error} {template.other_syntax or ''}".rstrip()) from None
    return template


def field_names(columns: Columns, responses: Sequence[str]) -> dict[str, str]:
    """From each name that a prompt may use to the case's field."""
    return {**{name: name for name in responses}, **columns.shown}


def in_any_case(placeholders: Iterable[str], names: Mapping[str, str]) -> dict[str, str]:
    """The field of each placeholder that has one, so that {QUESTION} finds `question`."""
    found = {each: names.get(each) or names.get(plain_name(each)) for each in placeholders}
    return {placeholder: field for placeholder, field in found.items() if field}


def require_responses(template: Template, responses: Sequence[str], columns: Columns) -> None:
    if missing := [name for name in responses if name not in template.fields]:
        raise InputError(
            f"The prompt has no {' and no '.join(f'{{{name}}}' for name in missing)}, so the judge "
            "would never see the response. Put it where the text belongs, or check --task. If it "
            f"has another name there, give --map NAME={columns.of_field.get(missing[0], 'COLUMN')}."
        )


def _reject_if_meant_as_field(expression: str, template: Template, columns: Columns) -> None:
    """Other braces are allowed, such as the {score} in a format for the reply."""
    name = expression.strip("{}% $")
    if name in TEXT_FIELDS and expression[0] == "{":
        columns.require([name], "the prompt")
    unused = {alias: f for alias, f in template.names.items() if f not in template.fields}
    words = {plain_name(name), *re.findall(r"\w+", name.casefold())}
    meant = [
        field
        for field in TEXT_FIELDS
        if field in unused and any(w in SYNONYMS[field] or unused.get(w) == field for w in words)
    ]
    # A field that is shown elsewhere may be named in prose, as in {your response}.
    misspelt = TEXT_FIELDS if name.isidentifier() and expression[0] == "{" else ()
    usable = [alias for alias in (*unused, *misspelt) if alias.isidentifier()]
    if meant := meant or get_close_matches(plain_name(name), usable, n=1, cutoff=_TYPO_SIMILARITY):
        binding = (
            f" To keep its name, give --map {name}={columns.of_field.get(meant[0], 'COLUMN')}."
        )
        raise InputError(
            f"The prompt has {expression}, which is not a plain field. Did you mean "
            f"{{{meant[0]}}}?{binding if name.isidentifier() else ''} If it is not meant to be "
            f"filled in, write <{name}>. {columns.listing()}"
        )


def response_segments(template: Template) -> Template | None:
    """For PINE: the two parts that show a response and its caption, as a template's messages."""
    found = [
        (message["content"], match)
        for message in template.messages
        for match in FIELD.finditer(message["content"])
        if template.field_of(match) in ("response_a", "response_b")
    ]
    if template.has_logic or len(found) != 2 or found[0][0] != found[1][0]:
        return None
    (text, first), (_, second) = found
    before, between = text[: first.start()], text[first.end() : second.start()]
    after = text[second.end() :]
    # Cut the text between them so that both segments get the same opening and the same closing.
    # A cut at the start of a line is tried first, because it splits no token.
    cuts = sorted(range(len(between) + 1), key=lambda cut: (between[:cut].endswith("\n"), cut))
    for cut in reversed(cuts):
        closing, opening = between[:cut], between[cut:]
        head = re.search(rf"(?:{_with_any_slot_name(opening)})\Z", before, re.IGNORECASE)
        tail = re.match(rf"{_with_any_slot_name(closing.rstrip())}\s*", after, re.IGNORECASE)
        splits_a_field = any(m.start() < cut < m.end() for m in FIELD.finditer(between))
        if head and tail and not splits_a_field:
            parts = (head[0] + first[0] + closing, opening + second[0] + tail[0])
            return replace(template, messages=[{"content": part} for part in parts])
    return None


def _with_any_slot_name(text: str) -> str:
    """A pattern for the same text with the name of either slot."""
    return f"(?:{_SLOT_NAME.pattern})".join(map(re.escape, _SLOT_NAME.split(text)))
