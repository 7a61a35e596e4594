"""Show a user's text, such as the name of a file, a class or a field, as text."""

import re
import sys

# Control codes, line separators, the marks that reverse the direction of writing, and the
# surrogates that stand for a file name's invalid bytes.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# Each sign in our pictures has a stand-in of the same width, so that columns stay in line.
_PLAIN = dict(zip("µ·×–…→↓⋮⋯─│└├■▲▶◂○●✓✗", "u.x-~>v:~-|`+#^><o*+x", strict=True))


def printable(text: object, *, keep: str = "") -> str:
    r"""``str(text)`` on one line, with nothing that a terminal would obey, apart from ``keep``.

    >>> print(printable("café\n\x1b[2J"))
    café\n\x1b[2J
    """
    return _UNPRINTABLE.sub(lambda c: c[0] if c[0] in keep else ascii(c[0])[1:-1], str(text))


def for_stdout(text: str) -> str:
    """``text`` in the characters that ``print`` can write. A file on Windows is not UTF-8."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    lacking = (sign for sign in _PLAIN if not sign.encode(encoding, "ignore"))
    text = text.translate({ord(sign): _PLAIN[sign] for sign in lacking})
    return text.encode(encoding, "backslashreplace").decode(encoding)


def type_name(thing: object) -> str:
    return printable(type(thing).__name__)
