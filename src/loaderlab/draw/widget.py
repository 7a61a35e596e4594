"""Pictures with controls, which still show a picture when there is no kernel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from loaderlab.draw.boxes import stack
from loaderlab.draw.palette import RED
from loaderlab.draw.pieces import Displayable, Picture, Piece, muted, notice

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
STILL_NOTE = "Run this cell to get its controls"


@dataclass(frozen=True)
class Slider:
    value: int
    low: int
    high: int
    step: int = 1
    label: str = ""


@dataclass(frozen=True)
class Choice:
    value: Any
    options: Sequence[Any]
    label: str = ""


Control = Slider | Choice | bool | str  # a bool is a check box, and a str is a text field


class Explorer(Displayable):
    """A function that draws, and one control for each of its arguments."""

    def __init__(self, draw: Callable[..., Piece], controls: dict[str, Control]) -> None:
        import ipywidgets  # slow to import, and scripts never need it

        self._draw = draw
        self.controls = {name: _build(name, control) for name, control in controls.items()}
        self._first = draw(**self._values())
        self.canvas = ipywidgets.HTML(self._first.html)
        for control in self.controls.values():
            control.observe(self._redraw, names="value")
        panel = ipywidgets.HBox(list(self.controls.values()), layout={"flex_flow": "row wrap"})
        self._box = ipywidgets.VBox([panel, self.canvas])

    def _values(self) -> dict[str, Any]:
        return {name: control.value for name, control in self.controls.items()}

    def _redraw(self, _change: object) -> None:
        try:
            self.canvas.value = self._draw(**self._values()).html
        except Exception as error:  # Jupyter would only log it, and leave the old picture up
            self.canvas.value = notice(f"{type(error).__name__}: {error}", colour=RED).html

    def picture(self) -> Picture:
        """The first frame."""
        return Picture(self._first.html, self._first.text)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        names = ", ".join(control.description for control in self.controls.values())
        still = stack(self._first, muted(f"{STILL_NOTE}: {names}."))
        # Widgets of ipywidgets 7, which Colab has, cannot give this themselves.
        view = {"version_major": 2, "version_minor": 0, "model_id": self._box.model_id}
        return {WIDGET_VIEW: view, "text/html": still.html, "text/plain": still.text}


def explore(draw: Callable[..., Piece], **controls: Control) -> Explorer:
    """Show ``draw(**values)``, and draw it again whenever a control moves.

    ``draw`` must be quick, so it never starts a worker.
    """
    return Explorer(draw, controls)


def _build(name: str, control: Control) -> Any:
    import ipywidgets

    common = {
        "description": getattr(control, "label", "") or name,
        "style": {"description_width": "initial"},
        "layout": {"width": "290px", "margin": "2px 14px 2px 0"},
    }
    if isinstance(control, Slider):
        return ipywidgets.IntSlider(
            control.value, min=control.low, max=control.high, step=control.step, **common
        )
    if isinstance(control, Choice):
        options = [(str(option), option) for option in control.options]
        return ipywidgets.Dropdown(options=options, value=control.value, **common)
    if isinstance(control, bool):
        return ipywidgets.Checkbox(control, indent=False, **common)
    wide = {"layout": {"width": "600px"}, "continuous_update": False}
    return ipywidgets.Text(control, **(common | wide))
