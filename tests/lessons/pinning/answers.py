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


def send(flag=True, inner="send(value, device)", named="hasattr(batch, '_make')"):
    return f"""
    def send(batch, device):
        if isinstance(batch, Mapping):
            return {{key: {inner} for key, value in batch.items()}}
        if isinstance(batch, (list, tuple)):
            make = batch._make if {named} else type(batch)
            return make([send(item, device) for item in batch])
        return batch.to(device=device, non_blocking={flag}) if torch.is_tensor(batch) else batch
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

WRONG = {
    "pages_spanned": [
        (PAGES + "-(-nbytes // size)", "where the bytes start"),
        (PAGES + "(address + nbytes) // size - address // size + 1", "is not part of it"),
    ],
    "Detections": [
        (detections(end="None"), "becomes the batch"),
        (detections(images=""), "returns a new tensor"),
        (detections(boxes="self.boxes"), "Each needs its own call"),
        (detections(boxes="self.boxes.pin_memory()"), "Only tensors have"),
    ],
    "send": [
        (send(flag=False), "non_blocking=True"),
        (send(inner="value"), "all the way down"),
        (send(named="False"), "separate arguments"),
    ],
    "one_ahead": [
        (AHEAD + "return copies", "before you yield"),
        (AHEAD + "return list(copies)", "only that one"),
        (AHEAD + "held = next(copies)" + STEPS, "the last batch?"),
        (AHEAD + "held = next(copies)" + STEPS + "yield held", "no first batch"),
    ],
}
RIGHT = {
    "pages_spanned": [PAGES + "-(-(address % size + nbytes) // size)"],
    "Detections": [detections()],
    "send": [send()],
    "one_ahead": [AHEAD + "held = next(copies, None)" + STEPS + "if held is not None: yield held"],
}
