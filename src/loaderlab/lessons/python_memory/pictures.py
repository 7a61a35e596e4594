"""A list that grows under a slider."""

from loaderlab import draw, memory


def draw_appended(appends: int) -> draw.Picture:
    items = []
    for number in range(appends):
        items.append(number)  # one at a time: list(range(n)) would allocate once, to fit
    return memory.list_capacity(items).picture()


def explore_appends() -> draw.Explorer:
    return draw.explore(draw_appended, appends=draw.Slider(9, 0, 110))
