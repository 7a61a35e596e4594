"""What the notebook imports for lesson 17, Real text.

Every lesson's checkers must import without ``datasets`` and ``tokenizers``. So this package
imports those two only inside functions.
"""

from loaderlab.lessons.real_text.corpus import python_docs
from loaderlab.lessons.real_text.packing import explore_packing
from loaderlab.lessons.real_text.pictures import draw_shares, draw_tokens

__all__ = ["draw_shares", "draw_tokens", "explore_packing", "python_docs"]
