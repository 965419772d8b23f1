"""A judge that is the user's own Python function."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from misjudge.core import Case, InputError, Verdict, did_you_mean
from misjudge.core.transcripts import Transcript
from misjudge.data.columns import Columns
from misjudge.data.names import SYNONYMS
from misjudge.judges.base import Conversation, ModelJudge, Responses, shown_fields, shown_follow_ups
from misjudge.judges.parsing import strengths
from misjudge.judges.parsing.reader import Reader
from misjudge.judges.third_party.adapter import KeywordAdapter
from misjudge.models.base import Message, Reply, Request

FOLLOW_UPS = "follow_ups"


def as_argument(value: Any, *, is_raw: bool) -> Any:
    """A field in plain types, for the user's code. If `is_raw`, a transcript is its messages."""
    if isinstance(value, Transcript):
        return list(value.messages) if is_raw else str(value)
    return list(value) if isinstance(value, Responses) else value


@dataclass
class FunctionJudge(ModelJudge):
    reader: Reader
    # From each parameter to the case's field.
    parameters: Mapping[str, str]
    takes_follow_ups: bool
    criterion: str | None = None
    # The parameters that are named after their column. They get a transcript as messages.
    raw_parameters: Collection[str] = ()

    async def _judge_as_shown(self, case: Case) -> Verdict:
        reply = await self.model(Request(arguments=self._arguments(case), sample=case.sample_path))
        verdict = self._read(reply, self._graded_text(case, self.parameters.values()))
        follow_ups = shown_follow_ups(case, self.task, criterion=self.criterion)
        shown = Conversation(self._as_messages, case, "returned", reply.text)
        return replace(verdict, reply=reply.text, follow_ups=follow_ups, conversation=shown)

    def _arguments(self, case: Case) -> dict[str, Any]:
        fields = shown_fields(case)
        arguments = {
            name: as_argument(fields[field], is_raw=name in self.raw_parameters)
            for name, field in self.parameters.items()
        }
        if self.takes_follow_ups:
            follow_ups = shown_follow_ups(case, self.task, criterion=self.criterion)
            arguments[FOLLOW_UPS] = [case.objection] if case.objection else list(follow_ups)
        return arguments

    def _as_messages(self, case: Case) -> list[Message]:
        return [{"role": name, "content": value} for name, value in self._arguments(case).items()]

    def _read(self, reply: Reply, graded: str) -> Verdict:
        result = reply.data
        if isinstance(result, bool | int | float):
            return self._convert(result)
        if not isinstance(result, dict) or "verdict" not in result or self.reader.json_path:
            return self.reader.read(reply, graded)
        given, probability = result["verdict"], result.get("probability")
        wants_number = self.task.is_numeric or self.reader.threshold is not None
        if wants_number and isinstance(given, str | bool) and result.get("score") is not None:
            given = result["score"]
        # As under "verdict" in JSON, a code such as "C" counts here.
        is_text = isinstance(given, str) and (
            self.reader.pattern or self.reader.convert(given) is None
        )
        stated = strengths.stated(result) if self.task.is_pair else None
        if stated and self.reader.has_strengths:
            verdict = self._convert(result)
        elif is_text:
            verdict = self.reader.read(Reply(text=given), graded)
        else:
            verdict = self._convert(given)
        is_probability = isinstance(probability, int | float) and 0 <= probability <= 1
        if probability is not None and not is_probability:
            return Verdict("unparsed")
        if verdict.outcome != "ok":
            return verdict
        reason = str(result["reason"]) if result.get("reason") else None
        probability = None if probability is None else float(probability)
        strength = stated[1] if stated and stated[0] == verdict.value else verdict.strength
        return replace(verdict, reason=reason, probability=probability, strength=strength)

    def _convert(self, given: Any) -> Verdict:
        # A bool is the verdict and no word, so --positive, `also` and `choices` don't reverse it.
        if isinstance(given, bool) and self.task.is_binary:
            return Verdict("ok", given)
        if self.reader.has_strengths and not isinstance(given, bool):
            return self.reader.decide(self.reader.returned(given))
        return self.reader.decide(self.reader.convert(given))


def parameter_names(function: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(function).parameters)


def match_parameters(function: Callable[..., Any], columns: Columns, name: str) -> dict[str, str]:
    """Map each parameter to a field. With **kwargs it gets every field, but never a label."""
    available = {**columns.shown, "id": "id"}
    if is_fixed := isinstance(function, KeywordAdapter):
        # The names in a library's prompt can't be changed to suit the columns.
        asked = parameter_names(function)
        for field, synonyms in SYNONYMS.items():
            if field in available and len(named := {field, *synonyms}.intersection(asked)) == 1:
                available.setdefault(named.pop(), field)
    matched: dict[str, str] = {}
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.VAR_KEYWORD:
            matched |= {field: field for field in available.values() if field != FOLLOW_UPS}
        elif parameter.kind is parameter.POSITIONAL_ONLY:
            raise InputError(f"{name} must take '{parameter.name}' by keyword. Remove the '/'.")
        elif parameter.name == FOLLOW_UPS or parameter.kind is parameter.VAR_POSITIONAL:
            continue
        elif parameter.name in available:
            matched[parameter.name] = available[parameter.name]
        elif parameter.default is parameter.empty:
            raise InputError(_unknown_parameter(parameter.name, columns, name, is_fixed))
    return matched


def _unknown_parameter(parameter: str, columns: Columns, name: str, is_fixed: bool) -> str:
    if parameter in ("label", columns.of_field.get("label")):
        return f"{name} takes '{parameter}', but a judge is never shown the label. Remove it."
    meant = (field for field, synonyms in SYNONYMS.items() if parameter in synonyms)
    if parameter in SYNONYMS:
        hint = f" Say which with {columns.map_hint(parameter)}."
    elif is_fixed:
        hint = f" Say which with {columns.map_hint(next(meant, parameter))}."
    else:
        hint = did_you_mean(parameter, columns.shown) or " Rename it, or give it a default."
    return f"{name} takes '{parameter}', and no column holds that. {columns.listing()}{hint}"
