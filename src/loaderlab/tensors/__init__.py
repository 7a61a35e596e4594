"""Storage, strides and the view rule: see how a tensor is stored in memory."""

from loaderlab.tensors.layouts import layout
from loaderlab.tensors.stride_playground import playground
from loaderlab.tensors.views import explain_view

__all__ = ["explain_view", "layout", "playground"]
