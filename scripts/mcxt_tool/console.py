"""Messages and progress, both on stderr."""

import sys

ERASE_LINE = "\r\x1b[K"


def printable(text: str) -> str:
    """Spells out control characters, so that a user's text cannot drive the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def progress(text: str) -> None:
    """Shows a line that the next output replaces.  Only a terminal gets it."""
    if sys.stderr.isatty():
        print(ERASE_LINE + printable(text), end="", file=sys.stderr, flush=True)


def say(text: str) -> None:
    progress("")
    print(f"mcxt: {printable(text)}", file=sys.stderr, flush=True)
