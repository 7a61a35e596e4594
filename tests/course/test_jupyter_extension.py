import copy

import ipywidgets

from loaderlab import draw
from loaderlab.course.jupyter_extension import drop_widget_views
from loaderlab.draw.widget import WIDGET_VIEW


def test_only_our_own_widget_is_saved_as_its_still_picture():
    ours = draw.explore(lambda on: draw.picture("A still"), on=True)._repr_mimebundle_()
    theirs = ipywidgets.IntSlider()._repr_mimebundle_()
    outputs = [{"data": ours}, {"data": theirs}, {"output_type": "stream", "text": "printed"}]
    assert WIDGET_VIEW in ours
    others = copy.deepcopy(outputs[1:])

    cells = [{"cell_type": "markdown"}, {"cell_type": "code", "outputs": outputs}]
    drop_widget_views({"type": "notebook", "content": {"cells": cells}}, path="a.ipynb")
    drop_widget_views({"type": "file", "content": "any text"}, path="a.txt")

    assert WIDGET_VIEW not in ours and "A still" in ours["text/html"]
    assert outputs[1:] == others
