"""How the command line and the magics spell the limits of a run."""

from __future__ import annotations

import argparse
import re

_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}


def count(text: str) -> int:
    if not re.fullmatch(r"\d[\d_]{0,30}(\.\d+)?(e\d\d?)?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number such as 1000000 or 5e9")
    return int(text) if text.isdigit() else int(float(text))


def size(text: str) -> int:
    match = re.fullmatch(r"(\d{1,20}) ?([kmg]?)i?b?", text.lower())
    if match is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 4096, 64K, 512M or 2G")
    return int(match[1]) * _UNITS[match[2]]
