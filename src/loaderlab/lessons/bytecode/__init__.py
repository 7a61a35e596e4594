"""What the notebook imports for lesson 07, The Python virtual machine."""

from loaderlab.lessons.bytecode.elf import needed_libraries
from loaderlab.lessons.bytecode.pictures import (
    draw_bytecode,
    draw_links,
    draw_syntax_tree,
    draw_tokens,
    explore_bytecode,
)
from loaderlab.lessons.bytecode.stepping import count_instructions, record

__all__ = [
    "count_instructions",
    "draw_bytecode",
    "draw_links",
    "draw_syntax_tree",
    "draw_tokens",
    "explore_bytecode",
    "needed_libraries",
    "record",
]
