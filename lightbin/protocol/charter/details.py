"""An object's details: a few named pieces of text, such as its title and its link."""

from collections.abc import Mapping

from lightbin.errors import InputError
from lightbin.protocol.limits import MAX_DETAIL_BYTES, MAX_DETAIL_FIELDS, MAX_FIELD_NAME_CHARS
from lightbin.protocol.names import is_text

Details = dict[str, str]


def size_of(details: Mapping[str, str]) -> int:
    return sum(len(f"{field}{text}".encode()) for field, text in details.items())


def are_within_limits(details: Mapping[str, str]) -> bool:
    return (
        len(details) <= MAX_DETAIL_FIELDS
        and all(1 <= len(field) <= MAX_FIELD_NAME_CHARS for field in details)
        and size_of(details) <= MAX_DETAIL_BYTES
    )


def checked_details(name: str, details: Mapping[str, str] | None) -> Details:
    if details is None:
        return {}
    if not isinstance(details, Mapping) or not all(
        isinstance(part, str) and is_text(part) for pair in details.items() for part in pair
    ):
        raise InputError(f"the details of {name!r} must map text to text, not {details!r:.60}")
    if not are_within_limits(details):
        raise InputError(
            f"the details of {name!r} may have {MAX_DETAIL_FIELDS} fields, with names of 1 to "
            f"{MAX_FIELD_NAME_CHARS} characters, and {MAX_DETAIL_BYTES:,} bytes in all"
        )
    return {str(field): str(text) for field, text in details.items()}
