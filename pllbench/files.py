"""Reading text however it was saved, and writing files so that a reader sees all of one or none of it."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from pllbench.errors import InputError

UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# Each with the confidence that it needs. Signs such as ° and € score low, and any East Asian letters high as Korean.
CODE_PAGES = dict.fromkeys(("cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp932", "gb18030"), 0.03)
CODE_PAGES |= {"cp1252": 0.003, "euc_kr": 0.15}
# A table's few words do not tell these from the others for sure. They are scored only so that their files are refused.
RIVALS = ("cp1250", "cp1257", "mac-roman", "koi8-r", "big5", "euc-jp", "cp874")
DOS_RIVALS = ("cp850", "cp866")  # They read signs such as £ and µ as letters, and so need a letter to show for it.
DOS_LETTER = rb"[\x81-\x9f\xa4]|[A-Za-z][\xa0-\xa3]|[\xa0-\xaf]{2}"
MARGIN = 1.5  # A guess must score so many times any other. Windows-1252, by far the commonest, may trail by as much.


def read_text(path: Path, encoding: str | None = None, code_page: str | None = None) -> tuple[str, str]:
    """Return the text, with one kind of line end, and the encoding that was given or detected.

    A `code_page` takes the place of any guess other than Unicode.
    """
    encoding = encoding or _detect(path.read_bytes(), code_page)
    try:
        return path.read_text(encoding).removeprefix("\ufeff"), encoding
    except LookupError:
        raise InputError(f"'{encoding}' is no text encoding. Name one such as utf-8, cp1252 or shift-jis.") from None
    except UnicodeError:
        raise InputError(f"the file is cut short, or is not {encoding} text. Save it again as UTF-8.") from None


def _detect(text: bytes, code_page: str | None) -> str:
    """Return chardet's guess at the encoding, and refuse one that it is not confident of."""
    from chardet import detect_all  # Not needed for `--help`.

    words = _words(text)
    known = (*UNICODE, *CODE_PAGES, *RIVALS, *(DOS_RIVALS if re.search(DOS_LETTER, words) else ()))
    guesses = detect_all(words, ignore_threshold=True, include_encodings=known, compat_names=False)
    scores = {guess["encoding"] or "utf-8": guess["confidence"] for guess in guesses}
    readings = {name: words.decode(name, "replace") for name in scores}
    for name, score in scores.items():
        if code_page and name not in UNICODE:
            return code_page
        rival = max((scores[other] for other in scores if readings[other] != readings[name]), default=0)
        least = rival / MARGIN if name == "cp1252" else rival * MARGIN
        if name in UNICODE or (name in CODE_PAGES and score >= max(least, CODE_PAGES[name])):
            return name
    raise InputError(
        f"its encoding is unclear, though it may be {next(iter(scores))}. Save it as UTF-8 or, for `import` and "
        "`predict`, name it with --encoding, as in --encoding cp1252."
    )


def _words(text: bytes) -> bytes:
    """Return the words beyond ASCII and a few others, since numbers would drown them. UTF-16 is left as it is."""
    if b"\0" in text or text.isascii():
        return text[:10_000]
    # In East Asian code pages, a letter's second byte may be a sign such as |.
    words = dict.fromkeys(re.findall(rb"(?:[\x80-\xff][0-9@-\xff]?|[A-Za-z])++", text))
    plain = set([word for word in words if word.isascii()][:8])
    return b" ".join(word for word in words if word in plain or not word.isascii()) + b" "


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the name `path` once the block ends well. It has the umask's permissions."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("xb") as file:
            yield file
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as file:
        file.write(text.encode())


def walk(root: Path) -> Iterator[Path]:
    """Yield the files below a folder in the order of their names, without hidden ones. Links are followed."""
    visited = set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        real = os.path.realpath(folder)
        if real in visited:  # A link leads back to here.
            subfolders.clear()
            continue
        visited.add(real)
        subfolders.sort()
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))
