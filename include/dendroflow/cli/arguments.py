"""The kinds of value that options take."""

import argparse
import re


def span(text: str) -> range:
    match = re.fullmatch(r"(\d{1,5})(?:\.\.(\d{1,5}))?", text.strip())
    if not match or not (values := range(int(match[1]), int(match[2] or match[1]) + 1)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number or a range such as 3..9")
    return values


def numbers(text: str) -> list[int]:
    return [number for part in text.split(",") for number in span(part)]


def count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")
    return int(text)
