"""What the notebook imports for lesson 07, The Python virtual machine."""

from loaderlab.lessons.bytecode.pictures import draw_links, draw_syntax_tree, explore_bytecode
from loaderlab.lessons.bytecode.stepping import count_instructions

__all__ = ["count_instructions", "draw_links", "draw_syntax_tree", "explore_bytecode"]
