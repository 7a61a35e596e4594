def idle(
    timing=True,
    inside="pass",
    end="cuda.synchronize()",
    total="sum(a.elapsed_time(b) for a, b in pairs)",
    loader="loader",
    step="step(batch)",
):
    return f"""
    def gpu_idle_ms(loader, step, cuda):
        pairs, batches = [], iter({loader})
        while True:
            before, after = (cuda.Event(enable_timing={timing}) for _ in range(2))
            before.record(cuda.current_stream())
            batch = next(batches, None)
            cuda.current_stream().record_event(after)
            pairs.append((before, after))
            if batch is None:
                break
            {step}
            {inside}
        {end}
        return {total}
    """


WALL_CLOCK = """
def gpu_idle_ms(loader, step, cuda):
    waited, asked = 0, time.perf_counter()
    for batch in loader:
        waited += time.perf_counter() - asked
        step(batch)
        asked = time.perf_counter()
    return waited
"""


def photos(image="image", options="batch_size, num_workers=2, pin_memory=True", files="files"):
    return f"""
    %%importable
    import numpy as np, torch
    from PIL import Image
    def read(files):
        images = np.stack([Image.open(path) for path, _ in files])
        image = torch.tensor(images).movedim(3, 1)
        return {image}, torch.tensor([label for _, label in files])
    def uint8_loader(files, batch_size):
        return torch.utils.data.DataLoader({files}, {options}, collate_fn=read)
    """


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
from itertools import chain, pairwise
def one_ahead(batches, start_copy):
    return (current for current, _ in pairwise(chain({}, [None])))
"""

WRONG = {
    "gpu_idle_ms": [
        (idle(inside="cuda.synchronize()"), "later than a plain loop"),
        (idle(inside="after.synchronize()"), "later than a plain loop"),
        (idle(loader="list(loader)"), "later than a plain loop"),
        (idle(end="pass"), "let the GPU finish"),
        (idle(timing=False), "enable_timing=True"),
        (idle(step="pass"), "exactly once for each batch"),
        (idle(total="sum(a.elapsed_time(b) for a, b in pairs[1:])"), "the first too"),
        (idle(total="sum(b.elapsed_time(a) for a, b in pairs)"), "gave -8 ms"),
        (idle(total="pairs[0][0].elapsed_time(after)"), "gave 38 ms"),
        (idle(total="pairs[0][0].elapsed_time(pairs[0][1])"), "The GPU was idle for 24 ms"),
        (idle(total="[a.elapsed_time(b) for a, b in pairs]"), "a number of milliseconds"),
        (WALL_CLOCK, "The GPU was idle for 8 ms"),
    ],
    "uint8_loader": [
        (photos(options="batch_size, num_workers=2"), "does not pin"),
        (photos(options="batch_size, pin_memory=True"), "with 0 workers"),
        (photos(image="image / 255"), "torch.float32"),
        (photos(image="(image / 255).byte()"), "own pixels"),
        (photos(files="sorted(files)"), "in the order of `files`"),
        (photos(image="image.transpose(2, 3)"), "(3, 3, 5, 4)"),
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
        (send(flag=False), "waits for the copy"),
        (send(to="to('cuda',"), "the `device` that you are given"),
        (send(to="cuda("), "the `device` that you are given"),
        (send().replace("else type(batch)", "else list"), "Keep each type"),
        (send().replace("(list, tuple)", "Sequence"), "Do not enter it"),
        (send().replace("else batch\n", "else None\n"), "every case `return`"),
        (send(to="to('meta',"), "the `device` that you are given"),
        (send(to="to(device, torch.float32,"), "Only the device may change"),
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
    "gpu_idle_ms": [
        idle(),
        idle(end="after.synchronize()"),
        idle(inside="after.query()", end="while not after.query(): pass"),
        idle(total="torch.tensor([a.elapsed_time(b) for a, b in pairs]).sum()"),
    ],
    "uint8_loader": [photos()],
    "Detections": [
        detections(),
        detections(boxes="tuple(my_pin(self.boxes))"),
        detections(boxes="[b if b.is_pinned() else b.pin_memory() for b in self.boxes]"),
        detections(boxes="[torch.empty_like(b, pin_memory=True).copy_(b) for b in self.boxes]"),
        detections(boxes="torch.cat(self.boxes).pin_memory().split([*map(len, self.boxes)])"),
    ],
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
