"""Reads a file's bytes, decompresses gzip, and decodes text in any common encoding."""

import codecs
import gzip
import io
import re
import zlib
from collections import deque
from pathlib import Path

import chardet

from misjudge.core import InputError, Note, Quoted, limits

_UNICODE = ["utf-8", "utf-8-sig"]
_UNICODE += [f"utf-{bits}{order}" for bits in (16, 32) for order in ("", "-le", "-be")]
# What spreadsheets and editors write. With every encoding that chardet knows, it errs more often.
_LEGACY = [f"cp125{digit}" for digit in range(8)]
_LEGACY += ["mac-roman", "cp874", "cp932", "euc-jp", "gb18030", "cp949", "big5"]
# Up to four lone accented letters are too few to show a language, and count as Western European.
_FEW_ACCENTS = re.compile(rb"(?:[\0-\x7f]*+[\x80-\xff](?![\x80-\xff])){0,4}+[\0-\x7f]*+")
_WESTERN = ["cp1252", "mac-roman"]
_PIECE = 1 << 22
_GZIP = b"\x1f\x8b"


def read_bytes(path: Path) -> bytes:
    """The file's content, decompressed if it is gzip."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}.") from error
    return _decompress(content, path) if content.startswith(_GZIP) else content


def _decompress(content: bytes, path: Path) -> bytes:
    by_ratio = max(limits.GZIP_RATIO * len(content), limits.GZIP_RATIO_FROM_BYTES)
    limit = min(by_ratio, limits.UNPACKED_BYTES)
    try:
        # The first pass only measures the size, so that a decompression bomb takes no memory.
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as file:
            while file.read(_PIECE):
                if file.tell() > limit:
                    raise InputError(
                        f"{path} unpacks to more than the limit of {limit / 1e6:,.0f} MB for a "
                        "gzip file of its size. Unpack it first, or split it."
                    )
            file.seek(0)
            return file.read()
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file ({error}). Copy it again.") from error


def too_large(source: object, remedy: str) -> InputError:
    return InputError(
        f"{source} unpacks to more than the limit of {limits.UNPACKED_BYTES / 1e6:,.0f} MB or "
        f"{limits.UNPACKED_CELLS:,} cells. {remedy}"
    )


def read_text(path: Path, notes: list[Note]) -> str:
    """The text of a prompt or a judge file, with every line end as \\n."""
    return re.sub("\r\n?", "\n", decode(read_bytes(path), str(path), notes))


def as_utf8(content: bytes, source: str, notes: list[Note]) -> bytes:
    """The text that `decode` gives, as UTF-8. A file that is UTF-8 already is not copied."""
    if b"\0" not in content and (content.isascii() or _is_utf8(content)):
        return content.removeprefix(codecs.BOM_UTF8)
    return decode(content, source, notes).encode()


def _is_utf8(content: bytes) -> bool:
    pieces = (content[start : start + _PIECE] for start in range(0, len(content), _PIECE))
    try:
        deque(codecs.iterdecode(pieces, "utf-8"), maxlen=0)
    except UnicodeDecodeError:
        return False
    return True


def decode(content: bytes, source: str, notes: list[Note]) -> str:
    """The text, in the encoding that chardet detects. A legacy encoding adds a note to `notes`."""
    sample = _without_ascii_lines(content)
    candidates = _UNICODE + (_WESTERN if _FEW_ACCENTS.fullmatch(sample) else _LEGACY)
    detected = chardet.detect(
        sample, max_bytes=len(sample) + 1, include_encodings=candidates, compat_names=False
    )["encoding"]
    encoding = "utf-8" if detected is None or _is_damaged_utf8(sample, detected) else detected
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        raise InputError(
            f"{source}, line {line}: a character is broken, so the file is cut off, mixes "
            "encodings or is not text. Fix that line, or save the file again as UTF-8."
        ) from None
    if encoding not in _UNICODE and (first := re.search(r"[^\0-\x7f]", text)):
        excerpt = text[max(0, first.start() - 20) : first.start() + 20]
        excerpt = Quoted(" ".join(excerpt.split()))
        template = '{source} is not UTF-8, and was read as {encoding}: "{excerpt}". '
        template += "If that looks wrong, save it as UTF-8."
        params = {"source": source, "encoding": encoding, "excerpt": excerpt}
        notes.append(Note("guessed_encoding", template, **params))
    return text


def _without_ascii_lines(content: bytes) -> bytes:
    """The distinct non-ASCII lines. Many English rows would outvote a few Polish ones."""
    if b"\0" in content:  # UTF-16 and UTF-32 can't be split into lines before they are decoded.
        return content
    lines = content.splitlines(keepends=True)
    return b"".join(dict.fromkeys(line for line in lines if not line.isascii()))


def _is_damaged_utf8(content: bytes, detected: str) -> bool:
    """Whether a legacy encoding would garble a file that is UTF-8 except for a few bytes."""
    if detected in _UNICODE:
        return False
    text = content.decode(errors="replace")
    invalid = text.count("\ufffd")
    valid = len(text) - len(text.encode("ascii", "ignore")) - invalid
    return valid >= invalid or content.startswith(codecs.BOM_UTF8)
