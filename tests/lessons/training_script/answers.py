THREADS = "def threads_per_worker(cores, ranks, workers): return "
LABELS = "def labels_for_loss(ids, mask): return "


def split(choose="random.Random(seed).sample(sorted(set(groups)), held_out)", result="rest, held"):
    return f"""
    import random
    import numpy as np
    def split_by_group(groups, held_out, seed):
        chosen = list({choose})
        held = [i for i, group in enumerate(groups) if group in chosen]
        rest = [i for i in range(len(groups)) if i not in held]
        return {result}
    """


def pair(order="sorted(photos)", stem="photo[:-4]", missing="raise ValueError(photo)"):
    return f"""
    def pair_by_name(photos, masks):
        pairs = []
        for photo in {order}:
            mask = {stem} + "_mask.png"
            if mask not in masks:
                {missing}
            pairs.append((photo, mask))
        return pairs
    """


def flip(body):
    return f"import random\nimport torch\ndef flip_together(image, mask):\n    {body}"


WRONG = {
    "threads_per_worker": [
        (THREADS + "cores // (ranks * workers)", "at least one thread"),
        (THREADS + "max(1, cores // workers)", "Each rank has its own workers"),
        (THREADS + "max(1, round(cores / ranks / workers))", "round up"),
        (THREADS + "max(1, cores // ranks * workers)", "256 threads on 16 cores"),
        (THREADS + "max(1, cores / (ranks * workers))", "a whole number"),
        (THREADS + "1", "there are cores for 2"),
    ],
    "split_by_group": [
        (split("random.Random(seed).sample(list(set(groups)), held_out)"), "order of a `set`"),
        (split("random.sample(sorted(set(groups)), held_out)"), "same seed gave different"),
        (split("sorted(set(groups))[:held_out]"), "Two different seeds"),
        (split("random.Random(seed).sample(groups, held_out)"), "one group twice"),
        (split(result="held, rest"), "training come first"),
        (split(result="rest + held[:1], held[1:]"), "in both parts"),
        (split(result="range(len(groups)), held"), "exactly one part"),
        (split(result="[groups[i] for i in rest], chosen"), "two lists of indices"),
    ],
    "pair_by_name": [
        (
            "def pair_by_name(photos, masks): return list(zip(sorted(photos), sorted(masks)))",
            "the mask with its own name",
        ),
        (pair(order="photos"), "Sort the pairs"),
        (pair(stem="photo.split('.')[0]"), "b.2.png"),
        (pair(stem="photo.strip('.png')"), "ping.png"),
        (pair(missing="continue"), "raised no error"),
        (pair(missing="raise ValueError('no mask')"), "does not name"),
        (pair(missing="raise KeyError(photo)"), "asks for a `ValueError`"),
    ],
    "labels_for_loss": [
        (LABELS + "ids.masked_fill(ids == 0, -100)", "Only the mask says"),
        (LABELS + "ids.masked_fill(mask == 1, -100)", "A real token was left out"),
        (LABELS + "ids.masked_fill_(mask == 0, -100)", "changed its arguments"),
        (LABELS + "ids * mask", "Padding must become -100"),
        (LABELS + "ids.float().masked_fill(mask == 0, -100)", "torch.float32"),
    ],
    "flip_together": [
        (flip("return random_flip(image, mask)"), "alone"),
        (flip("return image.flip(-1), mask.flip(-1)"), "flipped 400 of 400"),
        (flip("return image, mask"), "flipped 0 of 400"),
        (
            flip("return (image.flip(1), mask.flip(1)) if random.random() < .5 else (image, mask)"),
            "from left to right",
        ),
        (flip("return image.copy_(image.flip(-1)), mask"), "changed the tensors"),
    ],
}
RIGHT = {
    "threads_per_worker": [THREADS + "cores // ranks // workers or 1"],
    "split_by_group": [
        split("np.random.default_rng(seed).permutation(np.unique(groups))[:held_out]"),
        split("random.Random(seed).sample(list(dict.fromkeys(groups)), held_out)"),
        split(result="[np.array(rest[::-1]), np.array(held)]"),
    ],
    "pair_by_name": [pair(), pair(stem="photo.rpartition('.')[0]")],
    "labels_for_loss": [
        LABELS + "torch.where(mask.bool(), ids, -100)",
        LABELS + "ids * mask - 100 * (1 - mask)",
    ],
    "flip_together": [
        flip("return random_flip(torch.cat([image, mask]))[0].split([3, 1])"),
        flip("return [x.flip(2) for x in (image, mask)] if random.randrange(2) else [image, mask]"),
    ],
}
MISSING = "raise ValueError(f'These photos have no mask: {}{{missing}}')"
COIN = "if torch.rand(()) {} 0.5:"
EQUIVALENT = {
    "pair_by_name": {
        f"{MISSING.format('')} => {MISSING.format('x')}": "The message still names the photo.",
    },
    "flip_together": {
        f"{COIN.format('<')} => {COIN.format(sign)}": "It still flips half of the samples."
        for sign in ("<=", ">=")
    },
}
