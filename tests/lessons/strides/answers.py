ADDRESS = """
def element_address(base, itemsize, offset, strides, index):
    steps = sum(i * s for i, s in zip(index, strides))
    return {}
"""
ROW_MAJOR = "def is_row_major(shape, strides):\n    return {}"
CAN_VIEW = "def can_view(shape, strides, new_shape):\n    return {}"
TILES = """
def cut_tiles(image, size):
    h, w = image.shape
    split = image.view(h // size, size, w // size, size)
    return {}
"""
CORNER = "def mirrored_corner(photo, size):\n    return {}"

WRONG = {
    "element_address": [
        (ADDRESS.format("base + offset + steps"), "addresses count bytes"),
        (ADDRESS.format("base + steps * itemsize"), "does not start at slot 0"),
        (ADDRESS.format("base + offset + steps * itemsize"), "offset counts elements too"),
        (ADDRESS.format("(offset + steps) * itemsize"), "storage itself begin"),
    ],
    "is_row_major": [
        (ROW_MAJOR.format("list(strides) == sorted(strides, reverse=True)"), "with no gap"),
        (ROW_MAJOR.format("strides == torch.empty(shape).stride()"), "size 1"),
        (ROW_MAJOR.format("strides[0] == 1"), "last dimension"),
        (ROW_MAJOR.format("None"), "Return `True` or `False`"),
    ],
    "can_view": [
        (CAN_VIEW.format("True"), "cannot merge"),
        (CAN_VIEW.format("torch.empty_strided(shape, strides).is_contiguous()"), "does no harm"),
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
        (TILES.format("split.permute(0, 2, 1, 3).view(-1, size, size)"), "Do strides exist"),
        (TILES.format("split.permute(2, 0, 1, 3).reshape(-1, size, size)"), "row by row"),
        (TILES.format("split.permute(0, 2, 1, 3)"), "one tensor of shape"),
    ],
    "mirrored_corner": [
        (CORNER.format("torch.from_numpy(photo[:, ::-1])"), "negative stride"),
        (
            CORNER.format("torch.Tensor(photo[:, ::-1][:size, :size].copy()).permute(2, 0, 1)"),
            "changes the dtype",
        ),
        (
            CORNER.format("torch.tensor(photo[:, ::-1][:size, :size].copy()).view(3, size, size)"),
            "does not move axes",
        ),
        (
            CORNER.format("torch.from_numpy(photo).flip(1)[:size, :size].permute(2, 0, 1)"),
            "the copy or the crop",
        ),
        (
            CORNER.format("torch.from_numpy(photo)[:size, :size].flip(1).permute(2, 0, 1)"),
            "Mirror first",
        ),
    ],
}

RIGHT = {
    "element_address": [ADDRESS.format("base + offset * itemsize + steps * itemsize")],
    "is_row_major": [
        ROW_MAJOR.format("all(np.dot(i, strides) == n for n, i in enumerate(np.ndindex(*shape)))")
    ],
    "can_view": [
        """
        def can_view(shape, strides, new_shape):
            slots = np.array([np.dot(i, strides) for i in np.ndindex(*shape)]).reshape(new_shape)
            return all(len(np.unique(np.diff(slots, axis=d))) <= 1 for d in range(slots.ndim))
        """
    ],
    "cut_tiles": [TILES.format("image.unfold(0, size, size).unfold(1, size, size).flatten(0, 1)")],
    "mirrored_corner": [
        CORNER.format("torch.from_numpy(photo)[:size, -size:].flip(1).permute(2, 0, 1)")
    ],
}
