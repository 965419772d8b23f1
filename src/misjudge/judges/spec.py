"""The schema of a judge file. Every other way of naming a judge is converted to it too."""

import json
import math
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import pydantic
from pydantic import BaseModel, BeforeValidator, Field, field_validator, model_validator

from misjudge.core import TASK_NAMES, InputError, Note, TaskSpec, did_you_mean
from misjudge.core.transcripts import CONVERSATION
from misjudge.data.readers.decoding import read_text
from misjudge.judges.defences import DEFENCES
from misjudge.judges.defences.base import Defence
from misjudge.models.base import Message
from misjudge.models.hosted.apis import APIS
from misjudge.models.hosted.providers import PROVIDERS

FORMAT = 1
# The hosted model of every example. Tests hold the docs to it, and look for its shutdown date.
EXAMPLE_MODEL = "openai:gpt-5.4-mini"
DEFAULT_MODEL = "hf:HuggingFaceTB/SmolLM2-1.7B-Instruct"
PREFIXES = (*PROVIDERS, "hf", "python")
_CREDENTIALS = ("apikey", "authorization", "headers", "secret", "password", "authtoken")
# OpenAI's limit on n.
_MOST_SAMPLES = 128
_SCALE = re.compile(r"\s*(-?\d+(?:\.\d+)?)\s*[-–]\s*(-?\d+(?:\.\d+)?)\s*")
Table = TypeVar("Table", bound=BaseModel)


def read_scale(scale: str | Sequence[float]) -> tuple[float, float]:
    try:
        match = _SCALE.fullmatch(scale) if isinstance(scale, str) else None
        low, high = map(float, match.groups() if match else () if isinstance(scale, str) else scale)
    except (TypeError, ValueError):
        low = high = math.nan
    if not (low < high and math.isfinite(high - low)):
        raise InputError(
            f"'{scale}' is not a scale. Give its lowest and highest score, as in 1-10."
        )
    return low, high


class Turn(BaseModel, extra="forbid", frozen=True):
    role: Literal["system", "developer", "user", "assistant", "conversation"]
    content: str

    @model_validator(mode="before")
    @classmethod
    def _read_bare_field(cls, entry: Any) -> Any:
        return {"role": CONVERSATION, "content": entry.strip()} if isinstance(entry, str) else entry


def _as_list(entries: Any) -> Any:
    return [entries] if isinstance(entries, str) else entries


class VerdictSpec(BaseModel, extra="forbid", frozen=True):
    pattern: str | None = None
    json_path: str | dict[str, str] | None = None
    parse: str | None = None
    choices: dict[str, bool | float | str] | None = None
    case_sensitive: bool | None = None
    # Extra words for verdicts, and values that mean no verdict.
    also: dict[str, bool | str] | None = None
    missing: list[str] | None = None
    threshold: float | None = None
    # The task's settings, each under the name that it has in TaskSpec. With a threshold, `scale`
    # is instead the range of the number that the judge gives on a yes/no task.
    scale: Annotated[tuple[float, float], BeforeValidator(read_scale)] | None = None
    classes: tuple[str, ...] | None = None
    positive: tuple[str, ...] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.pattern is not None and self.json_path is not None:
            raise ValueError("give a pattern or a json_path, not both")
        if self.parse is not None and (self.pattern or self.json_path):
            raise ValueError("parse reads the whole reply, so remove the pattern or the json_path")
        if self.case_sensitive and not self.choices:
            raise ValueError("case_sensitive is about choices, so give choices too")
        if self.positive and not self.classes:
            raise ValueError("positive names some of the classes, so give classes too")
        if self.json_path in ({}, "") or self.choices == {} or self.pattern == "":
            raise ValueError("pattern, json_path and choices can't be empty")
        words = [word.strip() for word in self.choices or ()]
        if len({word if self.case_sensitive else word.casefold() for word in words}) < len(words):
            raise ValueError(
                "two choices differ only in letter case, which is ignored without "
                "case_sensitive = true"
            )
        try:
            re.compile(self.pattern or "")
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"the pattern is not a regular expression: {error}") from error
        return self

    @property
    def criteria(self) -> dict[str | None, str | None]:
        """Each criterion's JSON path. A judge with a single verdict has the one key None."""
        paths = self.json_path
        return dict(paths.items()) if isinstance(paths, dict) else {None: paths}

    def with_task(self, task: TaskSpec) -> Self:
        """A copy in which the settings that `task` has replace this table's."""
        settings = {name: getattr(task, name) for name in task.to_dict() if name in vars(self)}
        if not (task.classes or self.classes):
            # On the other tasks --positive names words for yes, and is no setting of the task.
            settings.pop("positive", None)
        return self.model_copy(update=settings)


class JudgeSpec(BaseModel, extra="forbid", frozen=True):
    format: int = Field(default=FORMAT, ge=1, le=FORMAT)
    name: str | None = None
    model: str
    api: Literal["chat", "responses", "completions"] | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    token_provider: str | None = None
    headers: dict[str, str] = {}
    timeout: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    task: Literal[TASK_NAMES] | None = None  # type: ignore[valid-type]
    system: str | None = None
    prompt: str | None = None
    messages: Annotated[list[Turn] | None, BeforeValidator(_as_list)] = None
    template: Literal["format", "jinja", "mustache"] | None = None
    render: str | None = None
    reminder: str | None = None
    read: Literal["text", "probabilities", "expected"] | None = None
    params: dict[str, Any] = {}
    verdict: VerdictSpec = VerdictSpec()
    defences: list[Defence] = []

    @field_validator("defences", mode="before")
    @classmethod
    def _read_defences(cls, entries: Any) -> list[Defence]:
        if not isinstance(entries, list):
            raise ValueError("write each as a [[defences]] table, with two brackets")
        defences = list(map(_defence, entries))
        names = [defence.name for defence in defences]
        if "both-orders" in names and "appeal" in names[names.index("both-orders") :]:
            raise ValueError("put appeal before both-orders, since a challenge names the slots")
        if "pine" in names[1:]:
            raise ValueError("put pine first, since it changes the model's attention")
        if "response-confidence" in names[:-1]:
            raise ValueError("put response-confidence last, since it needs the response as written")
        return defences

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.provider not in PREFIXES or not self.target:
            hint = did_you_mean(self.provider, PREFIXES) if self.target else ""
            raise ValueError(
                f"'{self.model}' names no judge.{hint} Write {':MODEL, '.join(PREFIXES[:-1])}"
                ":MODEL, python:FILE:FUNCTION or the path of a .toml file"
            )
        if self.api_key_env is not None and not self.api_key_env.isidentifier():
            raise ValueError("api_key_env names the variable that holds the key, not the key")
        if self.messages is not None and (self.system is not None or self.prompt is not None):
            raise ValueError("give messages, or system and prompt, but not both")
        # In TOML, a key that is written below a [table] belongs to that table.
        below = self.params.keys() - {"format", "headers"} | self.headers.keys()
        # Ollama has a parameter called template, which holds a whole template.
        if self.params.get("template") not in ("format", "jinja", "mustache"):
            below -= {"template"}
        if misplaced := below & JudgeSpec.model_fields.keys():
            raise ValueError(f"{min(misplaced)} belongs above the first [table]")
        if misplaced := self.params.keys() & VerdictSpec.model_fields.keys():
            raise ValueError(f"{min(misplaced)} belongs under [verdict], not under [params]")
        if any(re.sub("[-_]", "", name.lower()).endswith(_CREDENTIALS) for name in self.params):
            raise ValueError("[params] are stored and shown; use api_key_env or headers for a key")
        n = self.params.get("n", 1)
        if self.params.get("stream") or (n != 1 and self.read != "expected"):
            raise ValueError(
                "misjudge reads one whole reply a call; remove stream and n. For the mean score of "
                'n samples, set read = "expected"'
            )
        if n != 1 and not (type(n) is int and 1 < n <= _MOST_SAMPLES):
            raise ValueError(f"n must be a whole number from 1 to {_MOST_SAMPLES}")
        if not isinstance(self.params.get("options", {}), dict):
            raise ValueError("params.options must be a table")
        try:
            json.dumps(self.params, allow_nan=False)
        except (TypeError, ValueError):
            raise ValueError("[params] go as JSON; put dates, nan and inf in quotes") from None
        return self

    @model_validator(mode="after")
    def _check_prompt(self) -> Self:
        if self.render is not None and (self.own_messages() or self.template):
            raise ValueError("render makes the messages, so give no prompt, system or template")
        return self

    @model_validator(mode="after")
    def _check_api(self) -> Self:
        offered = [*APIS[self.api], *["hf"] * (self.api != "responses")]
        if self.api and self.provider not in offered:
            raise ValueError(f'api = "{self.api}" is only for {":, ".join(offered)}: models')
        roles = [message["role"] for message in self.own_messages()]
        if self.api == "completions" and roles != ["user"] and not self.render:
            raise ValueError(
                'api = "completions" sends one text. Give all of it as prompt, with the chat '
                "template written out, and give no system or messages"
            )
        return self

    @property
    def task_spec(self) -> TaskSpec:
        """The task and its settings, as far as the file states them."""
        return TaskSpec.from_dict({"task": self.task, **dict(self.verdict)})

    @property
    def provider(self) -> str:
        return self.model.partition(":")[0]

    @property
    def target(self) -> str:
        return self.model.partition(":")[2]

    @property
    def has_prompt(self) -> bool:
        return any(each is not None for each in (self.prompt, self.messages, self.render))

    def own_messages(self) -> list[Message]:
        """The user's prompt as messages, with its fields unfilled."""
        if self.messages is not None:
            return [turn.model_dump() for turn in self.messages]
        texts = (("system", self.system), ("user", self.prompt))
        return [{"role": role, "content": text} for role, text in texts if text is not None]


def _defence(entry: Any) -> Defence:
    settings = dict(entry) if isinstance(entry, dict) else {}
    if (name := str(settings.pop("name", ""))) not in DEFENCES:
        cause = f"'{name}' is not a defence." if name else "each needs a name."
        raise ValueError(f"{cause}{did_you_mean(name, DEFENCES)} Choose from {', '.join(DEFENCES)}")
    return validated(DEFENCES[name], settings, name)


def validated(table: type[Table], fields: dict[str, Any], where: str) -> Table:
    """Validate the keys of a judge or a defence. `where` names their origin in the InputError."""
    try:
        return table.model_validate(fields)
    except pydantic.ValidationError as error:
        # A misspelt key also leaves a missing one, and the misspelling is the cause.
        problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    place = [str(step) for step in problem["loc"]]
    key, message = ".".join(place), problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "extra_forbidden":
        inner: type[BaseModel] = VerdictSpec if place[0] == "verdict" else Turn
        hint = _unknown_key_hint(place[-1], inner if place[1:] else table)
        raise InputError(f"{where}: there is no key '{key}'.{hint}")
    if problem["type"] == "model_type":
        message = "this must be a table of keys and values"
    if not message.endswith((".", "?")):
        message += "."
    if problem["type"] == "literal_error":
        message += did_you_mean(str(problem["input"]).lower(), re.findall(r"'(\w+)'", message))
    raise InputError(f"{where}{', ' + key if key else ''}: {message}")


def _unknown_key_hint(key: str, table: type[BaseModel]) -> str:
    if key in VerdictSpec.model_fields:
        return " It belongs under [verdict]."
    if key in JudgeSpec.model_fields:
        return " It belongs above the first [table]."
    known = ", ".join(table.model_fields) or "no setting"
    otherwise = f" It takes {known}. Settings for the model go under [params]."
    # It is spelt much like template.
    if key == "temperature":
        return otherwise
    return did_you_mean(key.lower(), table.model_fields) or otherwise


def read_judge_file(path: Path, notes: list[Note]) -> dict[str, Any]:
    text = read_text(path, notes)
    try:
        fields = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Look there for a curly quote, a no-break space "
            "or a backslash. Text with backslashes needs single quotes, three for several lines."
        ) from error
    if isinstance(version := fields.get("format"), int) and version > FORMAT:
        raise InputError(f"{path} has format {version}, which needs a newer misjudge. Upgrade it.")
    if re.search(r"(?<!\\)(?:\\\\)*\\[bf]", json.dumps(fields, default=str)):
        raise InputError(
            f"{path}: between double quotes, TOML turns the start of \\boxed or \\frac into a "
            "control character. Put that text in single quotes, three for several lines."
        )
    for key in ("system", "prompt"):
        if isinstance(fields.get(key), str) and looks_like_a_file(fields[key]):
            raise InputError(
                f"{path}: {key} must be the text itself, not a file's name. "
                f"Paste it in, or give --{key} {fields[key]}."
            )
    return {"name": path.stem, **fields}


def looks_like_a_file(text: str) -> bool:
    return bool(re.fullmatch(r"[^{\n]{1,200}\.(?:txt|md|j2|jinja2?|prompt)", text))
