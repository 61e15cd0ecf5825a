"""A file's bytes, unpacked and within the limit."""

import csv
import gzip
import io
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lightbin.errors import InputError

MAX_FILE_BYTES = 2**30

_GZIP_MAGIC = b"\x1f\x8b"
_CHUNK_BYTES = 2**24
_NOT_TEXT = "it is not UTF-8 text: save it as CSV in UTF-8"


@contextmanager
def content_of(path: Path) -> Iterator[bytes]:
    """Errors inside the block name the file."""
    try:
        yield _read(path)
    except UnicodeDecodeError:
        raise InputError(f"{path}: {_NOT_TEXT}") from None
    except (InputError, csv.Error, gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {error}") from None


def lines_of(content: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8")


def check_length(size_bytes: int, most_bytes: int) -> None:
    if size_bytes > most_bytes:
        raise InputError(f"it is over the limit of {most_bytes >> 20} MiB")


def _read(path: Path) -> bytes:
    check_length(path.stat().st_size, MAX_FILE_BYTES)
    content = io.BytesIO()
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
        while chunk := stream.read(_CHUNK_BYTES):
            if b"\0" in chunk:
                raise InputError(_NOT_TEXT)
            content.write(chunk if content.tell() else chunk.removeprefix(BOM_UTF8))
            check_length(content.tell(), MAX_FILE_BYTES)
    return content.getvalue()
