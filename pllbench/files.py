"""Reading text however it was saved, and writing files so that a reader sees all of one or none of it."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from pllbench.errors import InputError

# Tables hold few words, so each further code page would be taken for some Windows-1252 files.
UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
CODE_PAGES = ("cp1252", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp932", "gb18030", "euc-kr")
# Below these, chardet's guesses on the words of small tables were mostly wrong.
LEAST_CONFIDENCE, LEAST_FOR_WINDOWS_1252 = 0.03, 0.0145


def read_text(path: Path, encoding: str | None = None) -> tuple[str, str]:
    """Return the text, with one kind of line end, and the encoding that was given or detected."""
    from chardet import detect  # Not needed for `--help`.

    if not encoding:
        guess = detect(_words(path.read_bytes()), include_encodings=UNICODE + CODE_PAGES)
        encoding = guess["encoding"] or "utf-8"
        least = LEAST_FOR_WINDOWS_1252 if "1252" in encoding else LEAST_CONFIDENCE
        if encoding.lower() not in UNICODE and guess["confidence"] < least:
            raise InputError(
                f"its encoding is unclear, though it may be {encoding}. Save it as UTF-8 or, for `import` and "
                "`predict`, name it with --encoding, as in --encoding cp1252."
            )
    try:
        return path.read_text(encoding).removeprefix("\ufeff"), encoding
    except LookupError:
        raise InputError(f"'{encoding}' is no text encoding. Name one such as utf-8, cp1252 or shift-jis.") from None
    except UnicodeError:
        raise InputError(f"the file is cut short, or is not {encoding} text. Save it again as UTF-8.") from None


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
