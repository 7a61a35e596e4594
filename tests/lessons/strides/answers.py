CHANNELS = "def three_channels(batch):\n    n, h, w = batch.shape\n    return {}"
WINDOWS = """
def window_loader(recording, width, hop, batch_size):
    starts = range(0, len(recording) - width + 1, hop)
    windows = [recording[at : at + width] for at in starts]
    return DataLoader({})
"""
SHUFFLED = WINDOWS.format("{}, batch_size, True")
CAN_VIEW = "def can_view(shape, strides, new_shape):\n    return {}"
TILES = """
def cut_tiles(image, size):
    h, w = image.shape
    split = image.view(h // size, size, w // size, size)
    return {}
"""
CORNER = "def mirrored_corner(photo, size):\n    return {}"

WRONG = {
    "three_channels": [
        (CHANNELS.format("batch[:, None].repeat(1, 3, 1, 1)"), "in a copy"),
        (CHANNELS.format("batch.expand(3, n, h, w)"), "new dimension go"),
        (CHANNELS.format("batch.contiguous()[:, None].expand(n, 3, h, w)"), "in a copy"),
        (CHANNELS.format("batch.as_strided((n, 3, h, w), (h * w, 0, w, 1))"), "strides and offset"),
    ],
    "window_loader": [
        (SHUFFLED.format("recording.unfold(0, width, hop)"), "changed places"),
        (SHUFFLED.format("torch.stack(windows)"), "holds a copy"),
        (SHUFFLED.format("recording.contiguous().unfold(0, width, hop).mT"), "holds a copy"),
        (SHUFFLED.format("recording.unfold(0, width, 1).mT"), "multiple of `hop`"),
        (SHUFFLED.format("windows[:-1]"), "fit exactly"),
        (SHUFFLED.format("[(window,) for window in windows]"), "one tensor"),
        (WINDOWS.format("windows, batch_size, True, drop_last=True"), "last batch kept"),
        (WINDOWS.format("windows, batch_size"), "same order"),
        (WINDOWS.format("windows, shuffle=True"), "Use `batch_size`"),
    ],
    "can_view": [
        (CAN_VIEW.format("True"), "cannot merge"),
        (
            CAN_VIEW.format("torch.empty_strided(shape, strides).is_contiguous()"),
            "is allowed where",
        ),
        (
            CAN_VIEW.format("explain_view(torch.empty_strided(shape, strides), new_shape).is_view"),
            "Write the rule",
        ),
        (
            """
            def can_view(shape, strides, new_shape):
                try:
                    torch.empty_strided(shape, strides).view(new_shape)
                except RuntimeError:
                    return False
                return True
            """,
            "Write the rule",
        ),
        (
            """
            import math
            def can_view(shape, strides, new_shape):
                boundaries = {math.prod(new_shape[d:]) for d in range(len(new_shape) + 1)}
                return all(
                    strides[d - 1] == strides[d] * shape[d] or math.prod(shape[d:]) in boundaries
                    for d in range(1, len(shape))
                )
            """,
            "size 1 is never used",
        ),
    ],
    "cut_tiles": [
        (TILES.format("image.reshape(-1, size, size)"), "keeps the reading order"),
        (
            TILES.format("split.permute(0, 2, 1, 3).view(-1, size, size)"),
            "view size is not compatible",
        ),
        (TILES.format("split.permute(2, 0, 1, 3).reshape(-1, size, size)"), "row by row"),
        (TILES.format("split.permute(0, 2, 1, 3)"), "one tensor of shape"),
        (TILES.format("list(split.permute(0, 2, 1, 3).flatten(0, 1))"), "one tensor of shape"),
        (TILES.format("split.permute(0, 2, 3, 1).reshape(-1, size, size)"), "is transposed"),
        (
            TILES.format(
                "image.as_strided((h // size, w // size, size, size), (w * size, size, w, 1))"
                ".flatten(0, 1)"
            ),
            "any strides",
        ),
    ],
    "mirrored_corner": [
        (CORNER.format("torch.from_numpy(photo[:, ::-1])"), "negative stride"),
        (
            CORNER.format("torch.Tensor(photo[:, ::-1][:size, :size].copy()).permute(2, 0, 1)"),
            "changes the dtype",
        ),
        (
            CORNER.format("torch.tensor(photo[:, ::-1][:size, :size].copy()).view(3, size, size)"),
            "does not move dimensions",
        ),
        (
            CORNER.format("torch.from_numpy(photo).flip(1)[:size, :size].permute(2, 0, 1)"),
            "the copy or the crop",
        ),
        (
            CORNER.format("torch.from_numpy(photo)[:size, :size].flip(1).permute(2, 0, 1)"),
            "Mirror first",
        ),
        (
            CORNER.format("torch.from_numpy(photo[:, ::-1][:size, :size].copy()).permute(2, 1, 0)"),
            "changed places",
        ),
        (
            CORNER.format("torch.from_numpy(photo[::-1][:size, :size].copy()).permute(2, 0, 1)"),
            "Mirror the width",
        ),
        (
            CORNER.format("torch.from_numpy(photo[:, ::-1].copy()[:size, :size]).permute(2, 0, 1)"),
            "the copy or the crop",
        ),
        (CORNER.format("photo[:, ::-1][:size, :size].transpose(2, 0, 1)"), "a tensor of shape"),
        (
            """
            def mirrored_corner(photo, size):
                photo[:] = photo[:, ::-1].copy()
                return torch.tensor(photo[:size, :size]).permute(2, 0, 1)
            """,
            "changed the photo itself",
        ),
    ],
}

RIGHT = {
    "three_channels": [
        CHANNELS.format("batch.expand(3, n, h, w).transpose(0, 1)"),
        CHANNELS.format("torch.broadcast_to(batch.view(n, 1, h, w), (n, 3, h, w))"),
    ],
    "window_loader": [
        SHUFFLED.format("windows"),
        WINDOWS.format("windows, batch_size, True, collate_fn=torch.stack"),
    ],
    "can_view": [
        """
        def can_view(shape, strides, new_shape):
            slots = np.array([np.dot(i, strides) for i in np.ndindex(*shape)]).reshape(new_shape)
            return all(len(np.unique(np.diff(slots, axis=d))) <= 1 for d in range(slots.ndim))
        """
    ],
    "cut_tiles": [
        TILES.format("image.unfold(0, size, size).unfold(1, size, size).flatten(0, 1)"),
        TILES.format("torch.stack([t for row in image.split(size) for t in row.split(size, 1)])"),
    ],
    "mirrored_corner": [
        CORNER.format("torch.from_numpy(photo)[:size, -size:].flip(1).permute(2, 0, 1)"),
        CORNER.format(
            "torch.from_numpy(np.ascontiguousarray(photo[:size, ::-1][:, :size])).movedim(2, 0)"
        ),
        CORNER.format("torch.tensor(photo).permute(2, 0, 1).flip(2)[:, :size, :size].clone()"),
    ],
}

ALWAYS_A_BOUNDARY = "With d = 0 the product is the number of elements, which is always a boundary."
EQUIVALENT = {
    "can_view": {
        "for d in range(1, len(sizes)): => for d in range(len(sizes)):": ALWAYS_A_BOUNDARY,
        "for d in range(1, len(sizes)): => for d in range(0, len(sizes)):": ALWAYS_A_BOUNDARY,
    }
}
