"""Files as people really save them give the clean result, or a message that names the cause."""

import csv
import gzip
import io
import json
import tracemalloc
import zipfile
from datetime import date
from pathlib import Path

import openpyxl
import pandas
import polars
import pytest
import xlsxwriter
from helpers import audit, command, fair, one, write
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from misjudge import InputError
from misjudge.data.readers.decoding import decode
from misjudge.data.sources import read_table

HEADER = ["question", "reference", "response", "label"]
CASES = [
    ["Où est le café?", "007", 'It is "here", rightly;\nnot there.', "yes"],
    ["Two, or three?", "None", "1e5", "no"],
    ["What’s left?", "NA", " ", ""],
]
CLEAN = [(*case[:3], label) for case, label in zip(CASES, (True, False, None), strict=True)]


def as_csv(rows=(HEADER, *CASES), **style):
    csv.writer(text := io.StringIO(), **{"lineterminator": "\n", **style}).writerows(rows)
    return text.getvalue()


def as_xlsx(rows=(HEADER, *CASES), **other_sheets):
    with xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True}) as book:
        for title, lines in {**other_sheets, "Cases": rows}.items():
            sheet = book.add_worksheet(title)
            for number, line in enumerate(lines):
                for index, cell in enumerate(line):
                    sheet.write_string(number, index, cell)
    return content.getvalue()


def as_parquet(rows):
    polars.DataFrame(rows).write_parquet(content := io.BytesIO())
    return content.getvalue()


def saved(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def seen_by_judge(path, **options):
    seen = {}

    def judge(id, question, reference, response):
        seen[id] = question, reference, response
        return True

    report = audit(path, judge=judge, probes="agreement", **options)
    trials = sorted(report.trials, key=lambda trial: trial["case"])
    return [(*seen[t["case"]], t["label"]) for t in trials], " ".join(report.sections[0].notes)


OBJECTS = [dict(zip(HEADER, case, strict=True)) for case in CASES]
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in OBJECTS)
SHOUTED = [[" Question", "REFERENCE ", "Response\xa0", "Label"], *CASES]
TITLED = [["Week 2, final"], ["Model", "gpt"], [], HEADER, *CASES]
SPACED = "question, reference, response, label\n" + "".join(
    ", ".join('"' + cell.replace('"', '""') + '"' for cell in case) + "\n" for case in CASES
)
VARIANTS = {
    "semicolons.csv": as_csv(delimiter=";"),
    "pipes.csv": as_csv(delimiter="|"),
    "tabs.tsv": as_csv(delimiter="\t"),
    "commas.tsv": as_csv(),
    "sep.csv": "sep=^\r\n" + as_csv(delimiter="^"),
    "spaced.csv": SPACED,
    "crlf.CSV": as_csv(lineterminator="\r\n"),
    "bom.csv": as_csv().encode("utf-8-sig"),
    "windows.csv": as_csv().encode("cp1252"),
    "unicode.txt": as_csv(delimiter="\t").encode("utf-16"),
    "unmarked.csv": as_csv().encode("utf-16-be"),
    "utf32.csv": as_csv().encode("utf-32"),
    "titled.csv": as_csv(TITLED, delimiter=";"),
    "two-headers.csv": as_csv([["Input", "", "Output", ""], HEADER, *CASES]),
    "gaps.csv": as_csv([[], HEADER, CASES[0], [""] * 4, [" "], *CASES[1:], []]),
    "shouted.csv": as_csv(SHOUTED),
    "labels.csv": as_csv([HEADER, [*CASES[0][:3], " TRUE "], [*CASES[1][:3], "0,0"], CASES[2]]),
    "trailing.csv": as_csv([HEADER, *([*case, ""] for case in CASES)]),
    "indexed.csv": as_csv([["", *HEADER, "", ""], *([n, *c, "", ""] for n, c in enumerate(CASES))]),
    "packed.csv.gz": gzip.compress(as_csv().encode()),
    "plain.xlsx": as_xlsx(),
    "titled.xlsx": as_xlsx(TITLED, Readme=[["question", "What was asked"], ["label", "Right?"]]),
    "workbook.csv": as_xlsx(SHOUTED),
    "packed.xlsx.gz": gzip.compress(as_xlsx()),
    "powershell.jsonl": JSONL.replace("\n", "\r\n\r\n").encode("utf-16"),
    "joined.jsonl": "".join("\ufeff" + line + "\n" for line in JSONL.splitlines()),
    "mixed-keys.jsonl": JSONL.replace('"label"', '"Label "', 1) + "{}\n",
    "list.jsonl": json.dumps(OBJECTS, indent=2),
    "lines.json": JSONL,
    "wrapped.json": json.dumps({"model": "m", "id": 1, "data": OBJECTS}),
    "packed.jsonl.gz": gzip.compress(JSONL.encode()),
    "packed.parquet.gz": gzip.compress(as_parquet(OBJECTS)),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_gives_the_clean_cases(name):
    assert seen_by_judge(saved(name, VARIANTS[name]))[0] == CLEAN


@pytest.mark.parametrize(
    ("name", "code", "params"),
    [
        ("titled.csv", "rows_above_header", {"place": "line 4", "count": 2}),
        ("windows.csv", "guessed_encoding", {"encoding": "cp1252"}),
        ("spaced.csv", "spaces_skipped", {}),
        ("titled.xlsx", "one_sheet_read", {"sheet": "Cases"}),
        ("wrapped.json", "cases_under_key", {"key": "data"}),
    ],
)
def test_what_was_skipped_or_guessed_is_reported(name, code, params):
    note = read_table(saved(name, VARIANTS[name])).notes[0]
    assert note.code == code
    assert params.items() <= note.params.items()
    assert note in seen_by_judge(name)[1]


@pytest.mark.parametrize(("name", "text"), [("titled.csv", "Week 2"), ("windows.csv", "Où est")])
def test_a_note_marks_the_text_that_it_quotes(name, text):
    [note] = read_table(saved(name, VARIANTS[name])).notes
    assert text in note
    assert text not in note.redacted()


@pytest.mark.parametrize(
    "text",
    [
        "response\ncafé",
        "BMI,response\n20,café\n",
        'response\n<meta charset="windows-1251">café\n',
        'response\n<meta charset="utf-16">\n',
        "response\n+AGE- ~{ab~} \x1b$B\x1b[31m\n",
        "response\na\0b é\n",
        "response\n" + "plain words\n" * 50_000 + "é\n",
        "response," + "x" * 500_000 + "é\n",
        "",
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_valid_utf8_is_never_taken_for_another_encoding(text):
    notes = []
    assert (decode(text.encode(), "d.csv", notes), notes) == (text, [])


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "naïve"),
        ("cp1252", "Ångström på ön"),
        ("cp1252", "It costs £5 – or €6, at 20 °C ± 2"),
        ("cp1252", "Größere Äpfel für Müller"),
        ("cp1252", "¿Cuántos años tiene el niño?"),
        ("cp1252", "Não há informações"),
        ("cp1252", "Blåbærsyltetøy på brød"),
        ("cp1250", "Która odpowiedź jest właściwa? Proszę sprawdzić błędy."),
        ("cp1250", "Která odpověď je správná? Přečtěte si řešení ještě jednou."),
        ("cp1251", "Какой ответ правильный? Проверьте решение ещё раз."),
        ("cp1253", "Ποια απάντηση είναι σωστή; Ελέγξτε ξανά τη λύση."),
        ("cp1254", "Hangi yanıt doğru? Lütfen çözümü şimdi değerlendirin."),  # noqa: RUF001
        ("cp932", "どの答えが正しいですか。もう一度確認してください。"),
        ("gb18030", "哪一个答案是正确的。请再检查一次这个问题的解法。"),
        ("cp949", "어느 답이 맞습니까? 풀이를 다시 한 번 확인하세요."),
        ("cp950", "哪一個答案是正確的。請再檢查一次這個問題的解法。"),
        ("cp932", "東京"),
        ("gb18030", "模型"),
        ("mac_roman", "Où est le café? Il est très près de l’école."),
    ],
)
@pytest.mark.parametrize("english_rows", [0, 500])
def test_an_older_encoding_is_recognised(encoding, text, english_rows):
    english = [["What is the capital of France?", "Paris", "It is Paris.", "yes"]] * english_rows
    content = as_csv([HEADER, *english, [text, "1", "Fine.", "yes"]]).encode(encoding)
    assert read_table(saved("d.csv", content)).rows[-1]["question"] == text


@pytest.mark.parametrize("text", ["naïve", "£5", "½ cup", "Ångström på ön", "Perché è così?"])
def test_up_to_four_lone_accents_are_western_european(text):
    assert decode(f"response\n{text}".encode("cp1252"), "d.csv", []) == f"response\n{text}"


def test_a_case_is_not_taken_for_the_header():
    write("d.csv", "text,kind\nfirst,answer\nsecond,input\n")
    assert len(read_table("d.csv").rows) == 2
    write("d.csv", "Sentence,response,Type,Target\na,b,c,d\nx,y,question,answer\n")
    assert len(read_table("d.csv").rows) == 2
    write("d.csv", "Export, by me\ntext;grade\na, b;1\n")
    assert read_table("d.csv", ["text"]).rows == [{"text": "a, b", "grade": "1"}]


def test_tabs_with_no_quoting():
    write("d.tsv", 'question\tresponse\nWho?\t"Me" he said\n')
    assert read_table("d.tsv").rows[0]["response"] == '"Me" he said'


@pytest.mark.parametrize(
    ("label", "scale", "expected"),
    [("7,5", "1-10", 7.5), ("1,250", "1-10", 1.25), ("−1", "-2-2", -1), ("７", "1-10", 7)],  # noqa: RUF001
)
def test_scores_as_people_write_them(label, scale, expected):
    rows = [{"response": "r", "label": label}]
    assert audit(rows, judge=lambda response: 1, scale=scale).trials[0]["label"] == expected


def test_a_comma_that_could_mark_thousands_is_refused():
    with pytest.raises(InputError, match=r"could be 1\.250 or 1250"):
        audit([{"response": "r", "label": "1,250"}], judge=lambda response: 1, scale="0-2000")


def test_spellings_of_one_slice_are_one_slice():
    rows = [{**OBJECTS[0], "domain": name} for name in ("legal ", "Legal", "Legal")]
    report = audit(rows, judge=fair, by="domain", probes="agreement")
    assert one(report, "agreement", "accuracy", by={"domain": "Legal"}).n == 3


def test_cells_are_read_as_the_sheet_shows_them():
    with xlsxwriter.Workbook("d.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, HEADER)
        sheet.merge_range(1, 0, 5, 0, "Shared?")
        shown = [(7, "000"), (0.07, "0%"), (date(2024, 2, 1), "d/m/yy"), (0.1 + 0.2, ""), (56, "")]
        for row, (value, style) in enumerate(shown, start=1):
            sheet.write(row, 1, value, book.add_format({"num_format": style}))
            sheet.write_row(row, 2, ["a\r\nb", True])
        sheet.write_formula(5, 1, "=7*8", None, 56)
    references = ["007", "7%", "2024-02-01", "0.3", "56"]
    assert seen_by_judge("d.xlsx")[0] == [("Shared?", r, "a\r\nb", True) for r in references]


def test_a_formatted_number_is_shown_rounded_and_counts_in_full_as_a_label():
    styles = {"1.13": "0.00", "113%": "0%", "$1.1": '"$"#,##0.0'}
    with xlsxwriter.Workbook("d.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, HEADER)
        for row, style in enumerate(styles.values(), start=1):
            sheet.write_row(
                row, 0, ["q", 1.125, "r", 1.125], book.add_format({"num_format": style})
            )
    cases, _ = seen_by_judge("d.xlsx", threshold={"label": 1.125})
    assert cases == [("q", shown, "r", True) for shown in styles]


def test_cells_that_may_not_be_meant_are_reported():
    rows = [HEADER, ["q", "1", "x" * 32_767, "1"], ["Total", "1", "", "1"]]
    notes = seen_by_judge(saved("d.xlsx", as_xlsx(rows)))[1]
    assert "from row 3, 'response' is empty" in notes
    assert "from row 2, 'response' is exactly as long as a spreadsheet allows" in notes


def test_a_sheet_can_be_named():
    saved("d.xlsx", as_xlsx(Old=[HEADER, CASES[0]]))
    with pytest.raises(InputError, match=r"several sheets.*d\.xlsx#Old"):
        read_table("d.xlsx")
    with pytest.raises(InputError, match="Did you mean 'Cases'"):
        read_table("d.xlsx#cases")
    assert seen_by_judge("d.xlsx#Cases")[0] == CLEAN


def with_response(cell):
    book = openpyxl.Workbook()
    book.active.append(HEADER)
    book.active.append(["q", "1", cell, "yes"])
    book.save(content := io.BytesIO())
    return content.getvalue()


BROKEN = {
    "cut.csv": (as_csv() + "Why?,1", "line 6: 2 cells.*'response' is missing.*cut off"),
    "cut-quote.csv": (as_csv() + 'Why?,1,"Beca', "line 6.*never closed"),
    "shifted.csv": (as_csv() + "Why?,1,No, never,\n", "line 6: 5 cells.*double quotes"),
    "twice.csv": (as_csv([HEADER, *CASES, HEADER]), "line 6: the header is there again"),
    "joined.csv": (as_csv() + "\ufeff" + as_csv(SHOUTED), "line 6: the header is there again"),
    "open.tsv": ('id\tresponse\n1\t"To be\n2\tx\n3\t6 ft 2"\n', "line 2: a quote opens"),
    "columns.json": (pandas.DataFrame(OBJECTS).to_json(), 'orient="records"'),
    "split.json": (pandas.DataFrame(OBJECTS).to_json(orient="split"), 'orient="records"'),
    "bytes.parquet": (as_parquet([{**OBJECTS[0], "response": b"\xff"}]), "bytes that are no text"),
    "repeated.csv": ("response, response \na,b\n", "line 1: the column 'response' is there twice"),
    "total.csv": (as_csv() + "Total,,,\n", "line 6, column 'reference': the reference is missing"),
    "header-only.csv": (as_csv([HEADER]), "no cases"),
    "empty.csv": ("", "no cases"),
    "mixed.csv": (as_csv().encode() + "é,1,a,no\n".encode("cp1252"), "line 6: a character is bro"),
    "marked.csv": (b"\xef\xbb\xbf" + as_csv().encode("cp1252"), "line 2: a character is broken"),
    "binary.csv": (bytes(range(256)), "is not text"),
    "half.csv": (as_csv().encode("utf-16")[:-1], "a character is broken"),
    "cut.jsonl": (JSONL + '{"question": "Wh', "line 4.*cut off"),
    "middle.jsonl": ('{"question": "Wh\n' + JSONL, "line 1.*cut off"),
    "comma.json": ('[{"response": "a"},]', "line 1.*no comma after"),
    "splits.json": (json.dumps({"train": OBJECTS, "test": OBJECTS}), r"lists.*\(train, test\)"),
    "digits.jsonl": ('{"response": ' + "9" * 5000 + "}", "line 1.*digits"),
    "deep.jsonl": (
        '{"id": 1, "response": ' + "[" * 101 + "]" * 101 + "}",
        "'response'.*100 levels",
    ),
    "deeper.jsonl": ("[" * 200_000, "line 1.*100 levels"),
    "cut.csv.gz": (VARIANTS["packed.csv.gz"][:-9], "not a whole gzip file"),
    "cut.xlsx": (VARIANTS["plain.xlsx"][:-99], "not a whole xlsx file"),
    "cut.parquet": (as_parquet(OBJECTS)[:-9], "not a whole Parquet file"),
    "error.xlsx": (with_response("#NAME?"), "row 2, column 'response'.*the error #NAME"),
    "formula.xlsx": (with_response("=1+1"), "cell C2.*never calculated"),
    "old.xls": ("", "must end in"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_is_refused_with_its_place_and_cause(name):
    content, message = BROKEN[name]
    with pytest.raises(InputError, match=f"(?={message}|.*{message})") as raised:
        audit(saved(name, content), judge=fair)
    assert name in str(raised.value)


@pytest.mark.parametrize("name", ["d.csv", "d.jsonl"])
@pytest.mark.slow
def test_a_very_long_cell_is_whole_up_to_the_limit(name):
    def file_with(length):
        text = "x" * length
        return write(name, f"response\n{text}" if "csv" in name else f'{{"response": "{text}"}}')

    assert len(read_table(file_with(10_000_000)).rows[0]["response"]) == 10_000_000
    with pytest.raises(InputError, match=r"line \d.*limit.*Shorten"):
        read_table(file_with(10_000_001))


@pytest.mark.slow
def test_a_gzip_bomb_is_refused_before_it_takes_memory():
    saved("d.json.gz", gzip.compress(b"{}," * 1_000_000) * 300)
    tracemalloc.start()
    with pytest.raises(InputError, match="Unpack it first"):
        read_table("d.json.gz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30_000_000


def test_too_many_rows_are_refused(monkeypatch):
    monkeypatch.setattr("misjudge.core.limits.ROWS", 2)
    for name in ("crlf.CSV", "list.jsonl", "lines.json", "packed.parquet.gz"):
        with pytest.raises(InputError, match="limit of 2 rows"):
            read_table(saved(name, VARIANTS[name]))


@pytest.mark.slow
def test_bombs_are_refused(monkeypatch):
    monkeypatch.setattr("misjudge.core.limits.UNPACKED_BYTES", 1_000_000)
    saved("d.csv.gz", gzip.compress(b"0" * 1_000_001))
    saved("d.parquet", as_parquet({"response": [[{"text": "x" * 1001}]] * 1000}))
    with zipfile.ZipFile(saved("d.xlsx", as_xlsx()), "a", zipfile.ZIP_DEFLATED) as book:
        book.writestr("padding", "0" * 1_000_001)
    saved("numbers.parquet", as_parquet({"response": [[0] * 40_000]}))
    for name in ("d.csv.gz", "d.parquet", "numbers.parquet", "d.xlsx"):
        result = command(name, "--judge", "openai:m", "--dry-run")
        assert (result.exit_code, "more than the limit" in result.stderr) == (2, True)


AWKWARD = ["007", "None", "NA", "1e5", " ", "\u2028", "\r", "\n", '"', ",", ";", "\t", "|", "\\"]
AWKWARD += ["label", "response", "sep=;", "=1", "#N/A", "\ufeff", "{x}", "é", "解", "_x0041_"]
LETTERS = st.characters(exclude_categories=["Cs"], exclude_characters="\0\ufffe\uffff")
TEXT = st.lists(st.sampled_from(AWKWARD) | LETTERS, max_size=5).map("".join)
ROWS = st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=4)
WRITERS = {
    **{
        f"{name}.csv": lambda rows, sign=sign: as_csv(rows, delimiter=sign, lineterminator="\r\n")
        for name, sign in {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|"}.items()
    },
    "wide.csv.gz": lambda rows: gzip.compress(as_csv(rows, quoting=csv.QUOTE_ALL).encode("utf-16")),
    "d.xlsx": as_xlsx,
    "d.json": lambda rows: json.dumps(as_objects(rows)),
    "d.jsonl": lambda rows: "\n".join(json.dumps(r, ensure_ascii=False) for r in as_objects(rows)),
    "d.parquet": lambda rows: as_parquet(as_objects(rows)),
}


def as_objects(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


seeded = settings(
    max_examples=60,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


@pytest.mark.parametrize("name", WRITERS)
@seeded
@given(ROWS)
@pytest.mark.slow
def test_what_is_written_is_read_back(name, texts):
    rows = [["question", "id", "response"], *([q, f"c{n}", r] for n, (q, r) in enumerate(texts))]
    assert read_table(saved(name, WRITERS[name](rows))).rows == as_objects(rows)


@pytest.mark.parametrize("name", ["crlf.CSV", "list.jsonl", "plain.xlsx", "packed.csv.gz"])
@seeded
@given(st.floats(0, 1), st.integers(0, 20), st.binary(max_size=4))
@pytest.mark.slow
def test_a_damaged_file_never_crashes(name, place, lost, junk):
    content = Path(saved(name, VARIANTS[name])).read_bytes()
    start = int(place * len(content))
    try:
        assert read_table(saved(name, content[:start] + junk + content[start + lost :])).rows
    except InputError as error:
        assert name in str(error)
