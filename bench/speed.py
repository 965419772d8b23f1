"""Times a whole default audit of a local judge against other ways to answer its requests.

    python bench/speed.py DATA:CASES... [--judge FILE] [--converter GGUF_CONVERTER] [--single]

Loading the weights is left out for all. misjudge's time is the rest of `audit`, report included.
"""

import argparse
import platform
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean
from unittest.mock import patch

import rivals
import torch
import transformers
from torch.nn.modules import module as hooks

from misjudge import audit
from misjudge.judges.source import open_judge
from misjudge.models.local import engine, hardware, tree_attention
from misjudge.models.stored import StoredModel

# A template that doesn't know the option ignores it.
NO_THINKING = {"enable_thinking": False}
JUDGE = Path(__file__).parent / "judges/smollm2.toml"


class Profile:
    """Seconds and work inside a run, from hooks that cost a few microseconds each."""

    def __init__(self):
        self.seconds = dict.fromkeys(("load", "audit", "linear", "attention"), 0.0)
        self.tokens = self.flop = self._start = 0

    def timed(self, name, function):
        def wrapper(*arguments, **options):
            start = time.perf_counter()
            result = function(*arguments, **options)
            self.seconds[name] += time.perf_counter() - start
            return result

        return wrapper

    def before(self, module, inputs):
        self._start = time.perf_counter()

    def after(self, module, inputs, output):
        if isinstance(module, torch.nn.Embedding):
            self.tokens += inputs[0].numel()
        elif hasattr(module, "in_features") and self.tokens:
            self.seconds["linear"] += time.perf_counter() - self._start
            self.flop += 2 * inputs[0].numel() * module.out_features


def run_audit(judge, data, cases):
    """From nothing: an empty store, and weights that are loaded anew."""
    profile, asked, ask = Profile(), {}, StoredModel.__call__

    async def recorded(stored, request):
        reply = await ask(stored, request)
        asked[repr(request)] = request, reply
        return reply

    attention = profile.timed("attention", tree_attention.scaled_dot_product_attention)
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(StoredModel, "__call__", recorded),
        patch.object(engine.Engine, "__init__", profile.timed("load", engine.Engine.__init__)),
        patch.object(tree_attention, "scaled_dot_product_attention", attention),
        hooks.register_module_forward_pre_hook(profile.before),
        hooks.register_module_forward_hook(profile.after),
    ):
        files = {"store": f"{folder}/calls.db", "out": f"{folder}/out"}
        start = time.perf_counter()
        report = audit(data, judge=judge, limit=cases, progress=False, **files)
        profile.seconds["audit"] = time.perf_counter() - start - profile.seconds["load"]
    hardware.release()
    return report, profile, list(asked.values())


def as_calls(asked, tokenizer):
    """The distinct requests, and those that repeat one of them, as the `repeat` probe's do."""
    distinct, repeats = {}, []
    for request, reply in asked:
        prompt = tokenizer.apply_chat_template(
            request.messages, add_generation_prompt=True, **NO_THINKING
        )
        # A reply that is read as text takes one more step, to write its end.
        steps = reply.output_tokens + (not request.verdict_words and reply.outcome == "ok")
        call = rivals.Call(request.messages, prompt["input_ids"], max(steps, 1), reply.text)
        if distinct.setdefault(tuple(call.prompt), call) is not call:
            repeats.append(call)
    return list(distinct.values()), repeats


def distinct_tokens(calls, tokenizer):
    """The nodes of the prefix tree of all that had to be computed."""
    root, count = {}, 0
    for call in calls:
        node = root
        written = tokenizer.encode(call.reply, add_special_tokens=False)[: call.steps - 1]
        for token in call.prompt + written:
            count += token not in node
            node = node.setdefault(token, {})
    return count


def bare_flops(config, dtype):
    """The best that one of the model's large multiplications reaches, over several sizes."""
    weight = torch.randn(config.intermediate_size, config.hidden_size).to(dtype)
    rates = []
    for tokens in (256, 512, 1024, 2048):
        x = torch.randn(tokens, config.hidden_size).to(dtype)
        for _ in range(3):
            start = time.perf_counter()
            for _ in range(10):
                torch.nn.functional.linear(x, weight)
            rates.append(20 * tokens * weight.numel() / (time.perf_counter() - start))
    return max(rates)


def rival_engines(options, tokenizer, dtype, calls, repeats):
    """Each one's name, its seconds and replies, and its seconds for the repeats.

    Each is unloaded before it yields, so that two models are never in memory at once.
    """

    def plain(size):
        network = rivals.Transformers(options.model, tokenizer, dtype)
        size = size or network.best_batch_size(calls)
        name = "single calls" if size == 1 else f"padded batches of {size}"
        return f"transformers, {name}", network.answer(calls, size), network.answer(repeats, size)

    yield plain(1)
    if options.single:
        return
    yield plain(None)
    if rivals.has_llama_server(options.converter):
        with rivals.llama_server(options.model, options.converter) as answer:
            answers = answer(calls), answer(repeats)
        yield "llama-server, Q8_0, one slot with its prompt cache", *answers
    else:
        print("| llama-server | not run: it or the GGUF converter is absent | | | | |")


def compare(options, data, cases):
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    config = transformers.AutoConfig.from_pretrained(options.model)
    report, profile, asked = run_audit(options.judge, data, cases)
    calls, repeats = as_calls(asked, tokenizer)
    dtype = getattr(torch, report.judges[0]["model"]["dtype"])
    print(
        f"\n{data}, --limit {cases}, {dtype}: {len(asked)} requests, {len(repeats)} are repeats\n"
    )
    print("| | Seconds | misjudge, before and after | misjudge is faster by ", end="")
    print("| Without the repeats | Same reply |\n|---|---|---|---|---|---|", flush=True)
    profiles, bare, plain_seconds = [profile], [bare_flops(config, dtype)], []
    engines = rival_engines(options, tokenizer, dtype, calls, repeats)
    for name, (taken, replies), (again, _) in engines:
        hardware.release()
        same = sum(text.strip() == c.reply.strip() for text, c in zip(replies, calls, strict=True))
        # A shared machine's speed drifts, so each engine is compared with the audits around it.
        profiles.append(run_audit(options.judge, data, cases)[1])
        bare.append(bare_flops(config, dtype))
        before, after = (each.seconds["audit"] for each in profiles[-2:])
        ours = mean((before, after))
        times = f"{taken + again:.0f} | {before:.0f}, {after:.0f}"
        ratios = f"{(taken + again) / ours:.2f}× | {taken / ours:.2f}×"
        print(f"| {name} | {times} | {ratios} | {same} of {len(calls)} |", flush=True)
        if name.startswith("transformers"):
            plain_seconds.append(taken + again)

    tokens = sum(len(call.prompt) + call.steps - 1 for call in calls + repeats)
    print(f"\nTokens: {tokens:,} asked, {distinct_tokens(calls, tokenizer):,} distinct, ", end="")
    print(f"{max(each.tokens for each in profiles):,} computed")
    print_limit(profiles, mean(bare), min(plain_seconds))


def print_limit(profiles, bare, plain_seconds):
    seconds = {name: mean(each.seconds[name] for each in profiles) for name in profiles[0].seconds}
    flop = mean(each.flop for each in profiles)
    linear, attention = (seconds[name] / seconds["audit"] for name in ("linear", "attention"))
    print(f"GFLOP/s: {flop / seconds['audit'] / 1e9:.0f} over the audit, {bare / 1e9:.0f} bare")
    print(f"Time: {linear:.0%} in linear layers, {attention:.0%} in attention")
    print(f"The multiplications alone, at the bare rate: {flop / bare:.0f} s, ", end="")
    print(f"{plain_seconds / (flop / bare):.2f}× as fast as transformers at its best")
    print(f"Loading took misjudge {seconds['load']:.0f} s", flush=True)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("sets", nargs="+", metavar="DATA:CASES")
    parser.add_argument("--judge", type=Path, default=JUDGE, help="a file of bench/judges")
    parser.add_argument("--converter", type=Path)
    parser.add_argument("--single", action="store_true", help="compare only with single calls")
    options = parser.parse_args()
    options.model = open_judge(options.judge, {}).spec.model.removeprefix("hf:")
    sets = [each.rpartition(":")[::2] for each in options.sets]
    if not all(data and cases.isdigit() for data, cases in sets):
        parser.error("Give each set with its number of cases, as in starter:1.")
    if hardware.choose_device(None).type != "cpu":
        sys.exit("This benchmark is for a CPU. Hide the GPU with CUDA_VISIBLE_DEVICES=.")
    print(f"{options.model}, {platform.machine()}, {torch.get_num_threads()} threads, ", end="")
    print(f"torch {torch.__version__}, transformers {transformers.__version__}")
    for data, cases in sets:
        compare(options, data, int(cases))


if __name__ == "__main__":
    main()
