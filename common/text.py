"""Decodes text files in whichever Unicode encoding they were saved."""

from __future__ import annotations

import json


def decode_text(data: bytes) -> str:
    """Takes UTF-8, -16 or -32, with a byte-order mark or without."""
    return data.decode(json.detect_encoding(data))
