"""`misjudge label SHEET` in headless Chromium."""

import json
import signal
from pathlib import Path

from playwright.sync_api import expect
from screens import assert_legible, on_first_screen, screens
from sheets import REASON, drawn, served, verdicts

import misjudge

VERDICTS = "--verdicts", "verdicts.jsonl"
MARKDOWN = """## Steps

1. Sort the **list**, as [the guide](https://example.test/guide) says.
2. Call `total`. ![chart](https://example.test/c.png) <img src=x onerror="document.title='hit'">

```python
def total(prices_in_cents: list[int], discount: float = 0.0, shipping: int = 499) -> float:
    return sum(prices_in_cents) * (1 - discount) + shipping
```

| Size | Time |
|:--|--:|
| 10 | 1 ms |
"""
CHAT = [
    {"role": "user", "content": "What is in my basket?"},
    {"role": "assistant", "tool_calls": [{"function": {"name": "basket", "arguments": "{}"}}]},
    {"role": "tool", "content": '{"apples": 3}'},
    {"role": "assistant", "content": "Three *apples*."},
    {"role": "user", "content": "How do I add up their prices?"},
]
# Presses a key, and again as soon as the next case is there.
PRESS_TWICE = """() => new Promise((resolve) => {
  const event = () => new KeyboardEvent("keydown", { key: "y", bubbles: true });
  const press = () => document.body.dispatchEvent(event());
  const again = () => resolve(press(), observer.disconnect());
  const observer = new MutationObserver(() => setTimeout(again));
  observer.observe(document.getElementById("texts"), { childList: true });
  press();
})"""


def at(page, number):
    """Waits until that case is shown, and takes an answer."""
    expect(page.locator("#count")).to_contain_text(f"Case {number} of")
    page.locator("#answers:enabled").wait_for(state="attached")


def press(page, number, key):
    at(page, number)
    page.keyboard.press(key)


def saved(sheet="sheet.csv"):
    lines = Path(f"{sheet}.answers.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def corrected():
    findings = misjudge.correct("verdicts.jsonl", labels="sheet.csv").findings
    return next(each for each in findings if each.metric == "corrected_rate")


def look(page, name, *parts):
    for _ in screens(page, f"label-{name}"):
        on_first_screen(page, *parts)
        assert_legible(page)
        assert page.locator("main").evaluate("main => main.scrollWidth <= main.clientWidth")


def test_the_whole_flow_with_a_kill(visit):
    visit.expected.append("ERR_CONNECTION")
    judged, received = drawn(budget=8), []
    wrong = "n" if judged[0] == "yes" else "y"
    with served("sheet.csv", *VERDICTS) as (process, link):
        page = visit(link)
        page.on("response", lambda response: received.append(response))
        look(page, "welcome", "#name")
        page.fill("#name", "Ann")
        page.keyboard.press("Enter")

        # A held key, and a second press that comes too soon, answer one case.
        at(page, 1)
        page.keyboard.down(wrong)
        at(page, 2)
        page.keyboard.down(wrong)
        page.keyboard.up(wrong)
        page.evaluate(PRESS_TWICE)
        at(page, 3)
        assert len(saved()) == 2
        expect(page.locator("#error")).to_contain_text("not taken")
        page.keyboard.press("u")
        press(page, 2, "/")
        page.keyboard.type("unsure, y or n")
        page.keyboard.press("Enter")
        expect(page.locator("main")).to_be_focused()
        page.keyboard.press(judged[1][0])
        press(page, 3, "ArrowLeft")
        at(page, 2)
        expect(page.locator("#note")).to_have_value("unsure, y or n")
        expect(page.locator("#choices [aria-pressed=true]")).to_contain_text(judged[1].title())
        page.keyboard.press("ArrowRight")
        for number in (3, 4, 5):
            press(page, number, judged[number - 1][0])
        at(page, 6)
        expect(page.locator("#status")).to_contain_text("±", timeout=30_000)
        expect(page.locator("#forward")).to_be_disabled()
        look(page, "case", "#question", "#choices", "#status", "#note")
        texts = " ".join(response.text() for response in received)
        assert "Question" in texts
        assert not any(each in texts for each in (REASON, "%", "digest"))

        process.kill()
        process.wait()
        page.keyboard.press("y")
        expect(page.locator("#error")).to_contain_text("not saved")
        at(page, 6)
        look(page, "gone", "#error")
    assert corrected().n == 5

    with served("sheet.csv", *VERDICTS) as (process, link):
        other, page = visit(f"{link}?rater=Bob"), visit(link)
        at(other, 1)
        expect(other.locator("#choices [aria-pressed=true]")).to_have_count(0)
        page.get_by_text("Go on as Ann (5 of 8)").click()
        press(page, 6, judged[5][0])
        at(page, 7)
        page.click("#finish")
        expect(page.locator("#summary")).to_contain_text("6 of 8")
        look(page, "early", "#resume", "#reveal")
        page.click("#resume")
        for number in (7, 8):
            press(page, number, judged[number - 1][0])
        page.click("#reveal")
        expect(page.locator("#listed article")).to_have_count(1, timeout=30_000)
        expect(page.locator("#listed")).to_contain_text(REASON)
        blind = corrected()
        expect(page.locator("#summary")).to_contain_text(f"{blind.value:.1%}")
        look(page, "result", "#summary h2")
        with page.expect_download() as download:
            page.click("#download")
        assert "unsure, y or n" in Path(download.value.path()).read_text("utf-8")

        page.click("#listed button")
        at(page, 1)
        look(page, "disagreement", "#remark")
        page.keyboard.press(judged[0][0])
        at(page, 2)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0
    assert saved()[-1]["after_verdicts"]
    assert corrected() == blind


def test_a_pair(visit):
    rows = verdicts("pairwise", 30, question=CHAT)
    for number, row in enumerate(rows):
        row["response_a"] += f"\n\n{MARKDOWN}"
        row["response_b"] += f"\n\nAdd all {number} of them up, one by one. " * 40
    drawn("pairwise", "sheet.xlsx", 8, rows)
    with served("sheet.xlsx") as (_, link):
        page = visit(f"{link}?rater=Ann", has_touch=True)
        at(page, 1)
        left, right = (page.locator(".row").last.locator(".text").nth(n) for n in (0, 1))
        for size in screens(page, "label-pair"):
            assert_legible(page)
            assert (left.bounding_box()["y"] == right.bounding_box()["y"]) == (size == "desktop")
        assert [page.locator(f"#texts {each}").count() for each in (".turn", "table")] == [5, 1]
        expect(page.locator("#texts :is(a, img)")).to_have_count(0)
        assert "```python" not in page.inner_text("#texts")
        page.keyboard.press("r")
        assert "```python" in page.inner_text("#texts")
        page.tap("#raw")

        firsts = []
        for number in range(1, 6):
            at(page, number)
            firsts.append("a" if "The response_a of" in left.inner_text() else "b")
            page.tap("#choices button")
            # Any sooner, the next tap would be half of a double tap, which the page refuses.
            page.wait_for_timeout(600)
        at(page, 6)
    assert [entry["label"] for entry in saved("sheet.xlsx")] == firsts
    assert set(firsts) == {"a", "b"}


def test_a_score_is_typed(visit):
    drawn("wide")
    with served("sheet.csv") as (_, link):
        page = visit(f"{link}?rater=Ann")
        at(page, 1)
        page.keyboard.type("120\n")
        expect(page.locator("#error")).to_contain_text("from -100 to 100")
        look(page, "score", "#number", "#error")
        visit.expected.append("status of 400")
        page.fill("#number", "7")
        page.keyboard.press("Enter")
        at(page, 2)
        page.keyboard.type("-12.5\n")
        at(page, 3)
    assert [entry["label"] for entry in saved()] == ["7", "-12.5"]
