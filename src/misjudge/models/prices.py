"""List prices, from the table that the genai-prices package ships."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

# Maps our name for a provider to the price table's.
_PRICED_PROVIDERS = {name: name for name in ("openai", "anthropic", "azure", "openrouter")}
_PRICED_PROVIDERS["gemini"] = "google"


def cost_usd(
    model: Mapping[str, Any],
    calls: int,
    input_tokens: int,
    output_tokens: int,
    cached: Mapping[str, int] | None = None,
) -> float | None:
    """The calls' list price, or None if it is unknown, as for a function or a private model.

    `cached` is the sum of their `Reply.cached`, and is part of `input_tokens`.
    """
    if calls == 0 or model["provider"] == "hf":
        return 0.0
    provider = _PRICED_PROVIDERS.get(model["provider"])
    if provider is None or input_tokens == 0:
        return None
    import genai_prices

    # Priced as one average call: some models charge more for a very long prompt, and the total
    # of many short ones would look like that.
    totals = {"input_tokens": input_tokens, "output_tokens": output_tokens, **(cached or {})}
    # Rounded down, so that the cached parts never add up to more than the input.
    means = {name: Decimal(total * 10**9 // calls).scaleb(-9) for name, total in totals.items()}
    usage = genai_prices.Usage(**means)
    try:
        price = genai_prices.calc_price(usage, model["model"], provider_id=provider)
    except (LookupError, ValueError):  # The second: a server's counts contradict each other.
        return None
    return round(float(price.total_price) * calls, 10)
