from typing import Any

ffi: Any
lib: Any

def canonical_json(value: Any, exact: bool, /) -> bytes: ...
def join_strings(items: list[Any], /) -> bytes: ...
def split_strings(
    address: int, size: int, count: int, encoding: str | None, errors: str | None, /
) -> list[Any]: ...
