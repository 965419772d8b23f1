"""From lessons to their loss, for each kind of model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from inspect import signature
from typing import Any

import torch
from torch.nn.functional import cross_entropy, softplus

from misjudge.models.local import loading
from misjudge.models.local.prompting import Prompter
from misjudge.models.local.training.recipe import Lesson, Recipe

# The mask grows with the square of this.
_MOST_PACKED_TOKENS = 1024


@dataclass(frozen=True)
class Encoded:
    inputs: Mapping[str, list[int]]
    reply: Sequence[int]
    is_yes: bool

    @property
    def read(self) -> list[int]:
        """What a chat model reads on its way to the reply's last token."""
        return [*self.inputs["input_ids"], *self.reply[:-1]]


class _Tree:
    """Sequences in one row, with each shared prefix written once."""

    def __init__(self) -> None:
        self.tokens: list[int] = []
        self.positions: list[int] = []
        self.paths: list[list[int]] = []
        self._children: dict[tuple[int, int], int] = {}

    def add(self, sequence: Sequence[int]) -> None:
        path, parent = [], -1
        for position, token in enumerate(sequence):
            if (parent, token) not in self._children:
                self._children[parent, token] = len(self.tokens)
                self.tokens.append(token)
                self.positions.append(position)
            path.append(parent := self._children[parent, token])
        self.paths.append(path)

    def mask(self, dtype: torch.dtype) -> torch.Tensor:
        """Each token sees the tokens before it on its own path."""
        sees = torch.zeros(len(self.tokens), len(self.tokens), dtype=torch.bool)
        for path in map(torch.tensor, self.paths):
            sees[path[:, None], path] = torch.ones(len(path), len(path), dtype=torch.bool).tril()
        return torch.where(sees, 0, torch.finfo(dtype).min).to(dtype)[None, None]


class Losses:
    def __init__(
        self, prompter: Prompter, network: Any, recipe: Recipe, options: Mapping[str, Any]
    ) -> None:
        self._prompter, self._network, self._recipe = prompter, network, recipe
        self._options, self._checkpoint = options, prompter.checkpoint
        self._context = loading.context_length(self._checkpoint, prompter.tokenizer)
        # Our mask knows no sliding window, so only what fits inside one may be packed.
        window = getattr(self._checkpoint.config, "sliding_window", None) or _MOST_PACKED_TOKENS
        can_pack = loading.attention_mode(self._checkpoint) == "packed"
        self._longest_packed = min(window, _MOST_PACKED_TOKENS) if can_pack else 0

    def encode(self, lesson: Lesson) -> Encoded | None:
        """None if it is too long. Cutting it could remove what its label rests on."""
        inputs, kind = self._prompter.encode(lesson.messages, self._options), self._checkpoint.kind
        tokenizer, reply = self._prompter.tokenizer, []
        if kind == "encoder-decoder":
            reply = tokenizer(text_target=lesson.reply)["input_ids"]
        elif kind == "chat":
            reply = tokenizer.encode(lesson.reply, add_special_tokens=False)
        end = tokenizer.eos_token_id
        if reply and self._recipe.teaches_ending and end not in (None, reply[-1]):
            reply = [*reply, end]
        length = len(inputs["input_ids"]) + len(reply) * (kind == "chat")
        return Encoded(inputs, reply, lesson.is_yes) if length <= self._context else None

    def of(self, lessons: Sequence[Encoded]) -> Iterator[torch.Tensor]:
        """The summed loss of one forward pass after another."""
        if self._checkpoint.kind != "chat":
            classifies = self._checkpoint.kind == "classifier"
            yield from map(self._classified if classifies else self._translated, lessons)
            return
        tree, packed = _Tree(), list[Encoded]()
        for lesson in lessons:
            if len(lesson.read) > self._longest_packed:
                yield self._alone(lesson)
                continue
            tree.add(lesson.read)
            packed.append(lesson)
            if len(tree.tokens) >= _MOST_PACKED_TOKENS:
                yield self._packed(tree, packed)
                tree, packed = _Tree(), []
        if packed:
            yield self._packed(tree, packed)

    def _row(self, values: Sequence[int]) -> torch.Tensor:
        return torch.tensor([values], device=self._network.device)

    def _summed(self, logits: torch.Tensor, tokens: Sequence[int]) -> torch.Tensor:
        return cross_entropy(logits.float(), self._row(tokens)[0], reduction="sum")

    def _packed(self, tree: _Tree, lessons: Sequence[Encoded]) -> torch.Tensor:
        ends = (path[-len(each.reply) :] for path, each in zip(tree.paths, lessons, strict=True))
        output = self._network(
            input_ids=self._row(tree.tokens),
            position_ids=self._row(tree.positions),
            attention_mask=tree.mask(self._network.dtype).to(self._network.device),
            logits_to_keep=self._row([row for end in ends for row in end])[0],
            use_cache=False,
        )
        return self._summed(output.logits[0], [token for each in lessons for token in each.reply])

    def _alone(self, lesson: Encoded) -> torch.Tensor:
        kept = len(lesson.reply)
        can_skip = "logits_to_keep" in signature(self._network.forward).parameters
        options = {"logits_to_keep": kept} if can_skip else {}
        output = self._network(input_ids=self._row(lesson.read), use_cache=False, **options)
        return self._summed(output.logits[0, -kept:], lesson.reply)

    def _translated(self, lesson: Encoded) -> torch.Tensor:
        prompt, reply = self._row(lesson.inputs["input_ids"]), self._row(lesson.reply)
        output = self._network(input_ids=prompt, labels=reply, use_cache=False)
        return self._summed(output.logits[0], lesson.reply)

    def _classified(self, lesson: Encoded) -> torch.Tensor:
        inputs = {name: self._row(values) for name, values in lesson.inputs.items()}
        logits, scoring = self._network(**inputs).logits[0].float(), self._recipe.scoring
        is_yes = [label in scoring.yes_labels for label in self._checkpoint.labels]
        yes = torch.tensor(is_yes, device=logits.device)
        if not scoring.yes_labels:
            score = logits[0]
        elif scoring.is_multi_label:
            score = logits[yes].max()
        else:
            score = logits[yes].logsumexp(0) - logits[~yes].logsumexp(0)
        lead = score - scoring.boundary
        return softplus(-lead if lesson.is_yes else lead)
