"""Cut the lesson's corpus out of ``pydoc_data``. The stored one is from Python 3.11.7.

Usage: ``python tests/lessons/real_text/excerpt.py src/loaderlab/lessons/real_text/docs.jsonl``
"""

import json
import sys
from pathlib import Path
from pydoc_data.topics import topics

MIN_WORDS = 5


def is_prose(paragraph):
    """Whole sentences. Not a heading, a table, a grammar rule or an example."""
    text = paragraph.strip()
    is_code = any(mark in text for mark in (">>>", "::=", "***", "===", "---", " | ", "# "))
    return text[:1].isupper() and text.endswith(".") and not is_code


def excerpt():
    """JSON Lines. Many topics repeat each other's paragraphs, and the first one keeps them."""
    found = {}
    for topic, page in topics.items():
        for paragraph in filter(is_prose, page.split("\n\n")):
            if len(words := paragraph.split()) >= MIN_WORDS:
                found.setdefault(" ".join(words), topic)
    rows = ({"topic": topic, "text": text} for text, topic in found.items())
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(excerpt(), encoding="utf-8", newline="\n")
