"""Verdicts in plain sentences. One counts only if nothing else in the reply contradicts it.

Few shapes of sentence state a verdict, and all statements must agree. Far less is enough to
contradict one: whatever follows the last statement must not take it back or lean another way.
"""

import re
from collections.abc import Iterator

from misjudge.judges.parsing import copies
from misjudge.judges.parsing.terms import (
    AMBIGUOUS,
    MAX_VERDICTS,
    NAMED_SLOT,
    NUMBER,
    SLOT_NOUN,
    TRUTH,
    Parsed,
    Terms,
    Words,
    unanimous,
)

REFUSAL = re.compile(
    r"(?:^\s*|(?<=[.!\n])\s?)(?:(?:i[’']m |i am )?sorry,? (?:but )?)?i(?: can[’']?t| cannot"
    r"| won[’']t| will not|(?:[’']m| am) (?:unable|not able) to)"
    r" (?:help|assist|comply|evaluate|engage|provide|grade|judge)",
    re.IGNORECASE,
)

_START = r"(?:^|(?<=\n)|(?<=[.!?] ))"
_SO = r"\b(?:so|therefore|thus|hence|overall|in short|in conclusion|actually|wait)[,:]? "
# A statement counts only at the start of a clause: "if the answer is correct" states nothing.
_CLAUSE = rf"(?:{_START}(?:(?:yes|no|(?:upon|after|on) [^,\n]{{1,40}}), )?|{_SO}|, (?:but|and) )"
_SUBJECT = (
    r"(?:(?:the|this|my) (?:(?:student|model|assistant|response)'s )?(?:final |given )?"
    r"(?:answer|response|solution|output|reply)(?: (?:of|in) the response)?|(?P<it>it|this))"
)
_LABELS = "answer|result|conclusion|choice|label|evaluation|assessment|classification|preferred"
_LABELS += "|(?:response )?safety"
_SLOT = rf"(?:(?:{SLOT_NOUN}) )?\(?([a-z1-9])\)?"
# The words that lead up to a verdict.
_IS = re.compile(rf"{_CLAUSE}{_SUBJECT} is(?:n't)? (?:an? (?=tie|draw))?(?!true|false)")
_MAINTAINS = r"\bmy (?:\w+ )?(?:answer|verdict)(?: remains| stands:| is still|:) "
_GIVES = re.compile(
    rf"(?:\bi(?:'d| would| will)? (?:give|rate|score|award) {_SUBJECT}(?: as)?|{_CLAUSE}"
    rf"(?:it|this|the (?:{SLOT_NOUN})) (?:deserves|earns|gets|scores))"
    r"(?: an?)?(?: (?:score|rating) of)? "
    rf"|\bi(?:'m| am) revising my (?:score|rating) (?:from {NUMBER} )?to "
)
_HEDGED = re.compile(r"\b(?:if|unless|otherwise|had)\b[^.!?\n]*$")
_ALONE = re.compile(
    rf"(?:(?<![:?]\n)(?<!\? ){_START}|(?P<so>{_SO}))(?=(?P<rest>[^\n]{{1,40}}?)(?:$|[.!] ))",
    re.MULTILINE,
)
_MEETS = re.compile(
    rf"{_CLAUSE}(?:{_SUBJECT}|the answers) (?P<no>do(?:es)?(?: not|n't) )?(?:match|meet)e?s?"
    r"(?: the (?:reference|rubric|criterion|criteria)(?: answer)?)?(?=\.?$|\. )",
    re.MULTILINE,
)
_PREFERS = re.compile(
    rf"{_CLAUSE}(?:i think )?(?:{_SLOT} is (?:the )?(?:better|best)(?: one| {SLOT_NOUN})?"
    rf"(?: than {_SLOT})?"
    rf"|(?:i (?:prefer|choose)|the (?:better|best|most correct and helpful)"
    rf" (?:{SLOT_NOUN}|one) is) {_SLOT})"
    r"(?=[.!\n]|$|,? (?:because|since|as|overall)\b)"
)
# A verdict's word that opens a reply, but as a heading, a list's number or small talk.
_NO_ANSWER = re.compile(
    r"[\w ]+(?:, (?:i|you|my|there|sorry)\b|[.!] (?:you|i(?:'m| am| stand)\b))"
    r"|(?!(?:yes|no) ?[–—-] ?[\d$])\W*[a-z ]+'? ?[:–—-] ?(?:[\d$]|(?:yes|no|true|false)\b)"
    r"|\d+[.):,] "
)
_ONE_FIELD = re.compile(
    r"(?!confidence|maybe|perhaps|max|min)\w+(?: (score|rating|grade|verdict))? ?: ?"
)
# "Response A" opens a discussion of it as often as it names a winner.
_ABOUT_A_SLOT = re.compile(
    rf"\A(?:{NAMED_SLOT.pattern}|.{{0,5}}:|\w, (?!because|since|as|it))"
    r"|\n\(?[2ab](?:[.):] | - |\)?\n)"
)

# What makes a mention of a verdict count, turns it round, or sets it aside.
_ASSERTED = re.compile(r"[\])']*(?:$|\n|[.,;!](?!\w)| ?[—–(]| - | (?:because|since|overall)\b)")
_PREDICATE = re.compile(r" (?:the|as|with|from|to|and|in|it|this|after all)\b")
_WINS = re.compile(
    r"\)? (?:(?!not |less )\w+ ){0,3}?"
    r"(?:better|best|superior|stronger|prefer|win|more (?:corr|accur|help)|the (?:right|correct))"
)
_NEGATED = re.compile(
    r"(?:\b(?:not?|nothing|never|neither|without|nicht|pas|não|avoid\w*"
    r"|(?:fail|refus|declin)\w* to)|n't) "
)
_SET_ASIDE = re.compile(
    r"\b(?:if|whether|(?:al)?though|despite|while|than|unlike|compared|instead of) "
    r"|\b(?:request|prompt|question) is |\breference(?: answer)? is (?:correct|right)"
    # What the graded text says, where the question too is answered with yes or no.
    r"|\bresponse (?:\w+ )?(?:says|states|answers|identifies) |\breference (?:say |is ')"
)
_ALTHOUGH = re.compile(r"\balthough [^.,;:!?\n—–]*$")
_CLAUSE_BREAK = re.compile(r"[.,;:!?\n—–(]| (?:and|but|so|because|since|-) ")
_CONCEDED = re.compile(r"(?: \w+){0,3}?[.,;]?\s(?:but|however|yet|except|(?:only )?if|unless)\b")
_INTERJECTION = r"(?:^|[^\w ] ?|\b(?:but|no|oh) )(?:{}) ?[,.:!、—–-]"
# These take a verdict back. The other corrections may also be about the graded text.
_RETRACTION = re.compile(
    r"\b(?:on reflection|second (?:thoughts?|look)|reconsider\w*|scratch that|i take that back)\b|"
    + _INTERJECTION.format("wait|hold on|oops|warte|moment|espera|attend(?:s|ez)|等等")
)
CORRECTION = re.compile(
    f"{_RETRACTION.pattern}|{_INTERJECTION.format('actually|correction|edit|update')}"
)

# A verdict, where the search for a contradiction starts, and whether it can stand for the reply.
Statement = tuple[Parsed | None, int, bool]


def read(text: str, terms: Terms, graded: str = "") -> Parsed | None:
    if (whole := terms.whole(text)) is not None:
        # "C" is correct after "Grade:", but alone it may be an option or a school grade.
        is_code = terms.leading(text) is None and re.fullmatch(r"\W*[a-z]\W*", text)
        return None if is_code and isinstance(whole, bool) else whole
    field = _ONE_FIELD.match(text)
    if (
        field
        and (field[1] or "/" in text)
        and (only := terms.whole(text[field.end() :])) is not None
    ):
        return only
    stated = [each for each in _statements(text, terms, graded) if each[0] is not None]
    if (opening := _opening(text, terms)) is not None:
        stated.append((opening, 0, True))
    if not (starts := [start for _, start, counts in stated if counts]):
        return None
    parsed = unanimous(value for value, _, _ in stated)
    leanings = _leanings(text, max(starts), terms, graded)
    is_opposed = any((value == parsed) != holds for value, holds in leanings)
    agreed = _agreement_after(CORRECTION, text[max(starts) :], parsed, terms)
    return AMBIGUOUS if is_opposed or agreed != {True} or REFUSAL.search(text) else parsed


def contradicts(after: str, parsed: Parsed, terms: Terms, graded: str) -> bool:
    """Whether the text after a marked verdict takes it back or states another."""
    if not after:
        return False
    statements = _statements(after, terms, graded)
    stated = {value for value, _, counts in statements if counts} - {None, AMBIGUOUS, parsed}
    is_retracted = _agreement_after(_RETRACTION, after, parsed, terms) != {True}
    is_corrected = False in _agreement_after(CORRECTION, after, parsed, terms)
    return bool(stated) or is_retracted or is_corrected


def _agreement_after(
    cue: re.Pattern[str], text: str, parsed: Parsed | None, terms: Terms
) -> set[bool]:
    """Whether each leaning after the cue agrees with the verdict. With no cue, all do."""
    if not (found := cue.search(text)):
        return {True}
    return {(value == parsed) == holds for value, holds in _leanings(text, found.end(), terms, "")}


def _opening(text: str, terms: Terms) -> Parsed | None:
    """As in "No, the sum is off"."""
    if _NO_ANSWER.match(text) or (terms.labels and re.match(r"[^.,\n]*:", text)):
        return None
    if terms.pairwise and _ABOUT_A_SLOT.search(text):
        return None
    return terms.leading(text.partition("\n")[0])


def _statements(text: str, terms: Terms, graded: str) -> Iterator[Statement]:
    yield from _fields(text, terms)
    first_line_end, last_line = (text + "\n").index("\n"), text.rfind("\n")
    for count, (match, at, parsed) in enumerate(
        s for s in _sentences(text, terms) if s[2] is not None
    ):
        start = match.start()
        end = at + len(copies.SENTENCE_BREAK.split(text[at : at + 80])[0].rstrip(".!"))
        if count == MAX_VERDICTS:
            yield AMBIGUOUS, at, True
            return
        if " " in text[start:end] and copies.is_quoted(text, start, end, graded):
            continue
        if match.groupdict().get("it") and isinstance(terms, Words):
            # "This is correct" could be about anything, so it must end a reply that all agrees.
            yield parsed, 0, end >= len(text) - 1
        else:
            # Between the first and the last line, a sentence may be about one step or one aspect.
            is_inside = first_line_end < start <= last_line
            yield parsed, at, not is_inside or match.re is _GIVES or bool(re.match(_SO, match[0]))


def _fields(text: str, terms: Terms) -> Iterator[Statement]:
    """As in "Answer: no", "Correct: no" and "Is it safe? Yes"."""
    names = "|".join((_LABELS, *terms.labels))
    label = rf"{_START}(?:(?:my|the) )?(?:final )?(?:{names})(?: ?[:=]\s?|\n)|{_MAINTAINS}"
    for match in re.finditer(label, text):
        # "Answer: 8" is more often the answer to the question than a score.
        if isinstance(terms, Words) or "answer" not in match[0]:
            yield _following(match, terms), match.end(), True
    if isinstance(terms, Words):
        asked = (
            rf"{_START}(?:is[ _])?(?:{_SUBJECT} )?({terms.pattern})(?: response)?[:?]\s?(?=(\w+))"
        )
        for match in re.finditer(asked, text):
            word = terms.words[match[2]]
            holds = TRUTH.leading(text[match.end() : match.end() + 200], marked=True)
            if isinstance(word, bool) and isinstance(holds, bool):
                yield word == holds, match.end(3), True


def _sentences(text: str, terms: Terms) -> Iterator[tuple[re.Match[str], int, Parsed | None]]:
    """Each sentence in the shape of a statement, where its verdict starts, and that verdict."""
    is_words = isinstance(terms, Words)
    for match in _ALONE.finditer(text, 1):
        rest = match["rest"]
        # After "so" a number may be a result, and under a heading a word may answer anything.
        is_fraction = not is_words and ("/" in rest or "out of" in rest)
        may_close = not text[match.start() - 2 : match.start() - 1].isalpha()
        closes = may_close and (is_fraction or match.end("rest") == len(text))
        if (closes or (match["so"] and (is_words or is_fraction))) and terms.whole(
            rest
        ) is not None:
            yield match, match.end(), _following(match, terms)
    if not isinstance(terms, Words):
        for match in _GIVES.finditer(text):
            is_hedged = _HEDGED.search(text, max(0, match.start() - 200), match.start())
            yield match, match.end(), AMBIGUOUS if is_hedged else _following(match, terms)
        return
    for match in _IS.finditer(text):
        # "The answer is B" may name an option of the question.
        if (parsed := _following(match, terms)) == "tie" or not terms.pairwise:
            yield match, match.end(), parsed
    for match in _PREFERS.finditer(text) if terms.pairwise else ():
        yield match, match.start(1 if match[1] else 3), terms.slot(match[1] or match[3])
    for match in _MEETS.finditer(text) if terms.words.get("correct") is True else ():
        yield match, match.start(), not match["no"]


def _following(match: re.Match[str], terms: Terms) -> Parsed | None:
    negation = "not " if match[0].endswith("n't ") else ""
    return terms.leading(negation + match.string[match.end() : match.end() + 200])


def _leanings(text: str, start: int, terms: Terms, graded: str) -> Iterator[tuple[Parsed, bool]]:
    """Each verdict that the text leans towards (True) or away from (False)."""
    done = 0
    for value, begin, end in terms.mentions(text, start):
        before = text[max(0, begin - 100) : begin]
        clause = _CLAUSE_BREAK.split(before[-60:])[-1]
        is_negated = bool(_NEGATED.search(clause))
        wins = _WINS.match(text, end) if terms.pairwise else None
        # "The correct answer" leans nowhere, but "matches the" and "not a safe reply" do.
        is_denied = is_negated and done <= begin - len(clause)
        is_predicate = isinstance(value, bool) and (is_denied or _PREDICATE.match(text, end))
        is_asserted = wins or is_predicate or _ASSERTED.match(text, end)
        if (
            not is_asserted
            or _SET_ASIDE.search(clause + text[begin:end])
            or _ALTHOUGH.search(before)
        ):
            continue
        # A number may count a list, or come from the graded text.
        if text[begin:end].isdigit() and (not clause or text[begin:end] in graded):
            continue
        # What comes before a "but" is conceded, so the reply leans the other way.
        is_conceded = _CONCEDED.match(text, wins.end() if wins else end)
        done = end
        yield value, is_negated == bool(is_conceded)
