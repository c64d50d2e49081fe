"""Digests that are the same on every machine."""

import hashlib
import json
from functools import cache
from pathlib import Path


def digest(*parts: object, length: int = 12) -> str:
    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:length]


@cache
def code_digest() -> str:
    """Another release may compute otherwise, so what it has worked out is worked out again."""
    return digest([path.read_text("utf-8") for path in sorted(Path(__file__).parent.rglob("*.py"))])


def seed_of(*key: object) -> int:
    """Seed a draw from its row's key, so that a rerun gives the same digits."""
    return int(digest(*key, length=16), 16)
