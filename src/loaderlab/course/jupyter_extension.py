"""A Jupyter Server extension that saves each of our widgets as its still picture.

A widget's output holds a still picture and the id of a live object in the kernel. JupyterLab
prefers the id, and after a restart it can only say "model not found". So the id is left out of the
saved file. The open page is not touched, and neither is anybody else's widget.
"""

from typing import Any

from loaderlab.draw.widget import STILL_NOTE, WIDGET_VIEW


def drop_widget_views(model: dict[str, Any], **_: Any) -> None:
    if model.get("type") != "notebook":
        return
    for cell in model["content"]["cells"]:
        for output in cell.get("outputs", ()):
            data = output.get("data", {})
            if STILL_NOTE in "".join(data.get("text/plain", "")):
                data.pop(WIDGET_VIEW, None)


def _load_jupyter_server_extension(server: Any) -> None:
    server.contents_manager.register_pre_save_hook(drop_widget_views)


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]
