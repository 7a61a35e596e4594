"""What the notebook imports for lesson 05, pin_memory."""

from loaderlab.lessons.common.unavailable import where_possible
from loaderlab.lessons.pinning.model_gpu import ModelGPU
from loaderlab.lessons.pinning.pictures import draw_pages
from loaderlab.lessons.pinning.transfers import explore_transfers
from loaderlab.memory.pages import Buffer

__all__ = ["Buffer", "ModelGPU", "draw_pages", "explore_transfers", "where_possible"]
