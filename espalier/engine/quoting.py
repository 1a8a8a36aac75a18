"""Users' text inside a sentence."""

import json
import re
from functools import lru_cache

_PLAIN = re.compile(r"[\w.+/%&$#'-]+( [\w.+/%&$#'-]+)*")
_KEYWORD = re.compile(r"\b(IF|AND|THEN|is)\b|^(missing|present|one of .*)$")


@lru_cache(maxsize=4096)
def quoted(text: str) -> str:
    """Users' text goes in quotes wherever it could be read as part of the sentence."""
    if _PLAIN.fullmatch(text) and not _KEYWORD.search(text):
        return text
    return json.dumps(text, ensure_ascii=not text.isprintable())
