PAGES = "def pages_spanned(address, nbytes, size): return "


def detections(images="self.images = ", boxes="[b.pin_memory() for b in self.boxes]", end="self"):
    return f"""
    @dataclass
    class Detections:
        images: torch.Tensor
        boxes: list
        names: list
        def pin_memory(self):
            {images}self.images.pin_memory()
            self.boxes = {boxes}
            return {end}
    """


def send(
    flag=True, inner="send(value, device)", named="hasattr(batch, '_make')", to="to(device=device,"
):
    return f"""
    def send(batch, device):
        if isinstance(batch, Mapping):
            return {{key: {inner} for key, value in batch.items()}}
        if isinstance(batch, (list, tuple)):
            make = batch._make if {named} else type(batch)
            return make([send(item, device) for item in batch])
        return batch.{to} non_blocking={flag}) if torch.is_tensor(batch) else batch
    """


AHEAD = """
def one_ahead(batches, start_copy):
    copies = map(start_copy, batches)
    """
STEPS = """
    for following in copies:
        yield held
        held = following
    """
PAIRS = """
def one_ahead(batches, start_copy):
    return (current for current, _ in pairwise(chain({}, [None])))
"""

WRONG = {
    "pages_spanned": [
        (PAGES + "-(-nbytes // size)", "where the bytes start"),
        (PAGES + "(address + nbytes) // size - address // size + 1", "is not part of it"),
        (PAGES + "-(-nbytes // size) + (address % size != 0)", "(1, 2, 16)` gave `2`"),
        (PAGES + "1 + (address // size != (address + nbytes - 1) // size)", "pages 0 to 2"),
        (PAGES + "(address + nbytes - 1) // 4096 - address // 4096 + 1", "Use `page_size`"),
        (PAGES + "nbytes / size", "a whole number"),
    ],
    "Detections": [
        (detections(end="None"), "becomes the batch"),
        (detections(images=""), "returns a new tensor"),
        (detections(boxes="self.boxes"), "Each needs its own call"),
        (detections(boxes="self.boxes.pin_memory()"), "Only tensors have"),
        (detections(boxes="[b.pin_memory() for b in self.boxes[:2]]"), "lost some tensors"),
        (detections(boxes="[b.pin_memory() for b in self.boxes if len(b)]"), "lost some"),
        (detections(end="vars(self)"), "not a `Detections`"),
        (detections(end="Detections(self.images, self.boxes, [])"), "`names` became"),
    ],
    "send": [
        (send(flag=False), "non_blocking=False"),
        (send(to="to('cuda',"), "not `.to('cuda:1'"),
        (send(to="cuda("), "not `.to('cuda:1'"),
        (send().replace("else type(batch)", "else list"), "Keep each type"),
        (send().replace("(list, tuple)", "Sequence"), "Do not enter it"),
        (send().replace("else batch\n", "else None\n"), "every case `return`"),
        (send(inner="value"), "enter every container"),
        (send(named="False"), "separate arguments"),
    ],
    "one_ahead": [
        (AHEAD + "return copies", "before you yield"),
        (AHEAD + "return list(copies)", "only that one"),
        (AHEAD + "held = next(copies)" + STEPS, "the last batch?"),
        (AHEAD + "held = next(copies)" + STEPS + "yield held", "no first batch"),
        (AHEAD + "held = next(copies, None)" + STEPS + "if held: yield held", "ambiguous"),
        (PAIRS.format("map(start_copy, list(batches))"), "more than one batch ahead"),
        (PAIRS.format("batches"), "Yield what `start_copy` returned"),
        (PAIRS.format("map(start_copy, batches[:])"), "only loop over it"),
    ],
}
RIGHT = {
    "pages_spanned": [
        PAGES + "-(-(address % size + nbytes) // size)",
        PAGES + "len({byte // size for byte in range(address, address + nbytes)})",
        "import numpy as np\n" + PAGES + "np.ceil((address % size + nbytes) / size)",
    ],
    "Detections": [detections(), detections(boxes="tuple(my_pin(self.boxes))")],
    "send": [
        send(),
        send(to="to(torch.device(device),"),
        """
        from torch.utils._pytree import tree_map_only
        def send(batch, device):
            return tree_map_only(torch.Tensor, lambda t: t.to(device, non_blocking=True), batch)
        """,
    ],
    "one_ahead": [
        AHEAD + "held = next(copies, None)" + STEPS + "if held is not None: yield held",
        PAIRS.format("map(start_copy, batches)"),
    ],
}
