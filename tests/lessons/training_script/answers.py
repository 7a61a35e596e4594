def loss(
    start="model.eval()",
    context="torch.inference_mode()",
    size="batch_size",
    result="sum(each * count for each, count in losses) / len(dataset)",
    end="model.train(was)",
):
    return f"""
    import copy
    def mean_mask_loss(model, dataset, batch_size):
        was = model.training
        {start}
        with {context}:
            losses = [(loss_of(model(x), y), len(x)) for x, y in DataLoader(dataset, {size})]
        {end}
        return {result}
    """


def tokens(
    inputs="pad([text[:-1] for text in batch], pad_id)",
    labels="pad([text[1:] for text in batch], -100)",
    options="",
):
    return f"""
    def next_token_loader(texts, batch_size, pad_id):
        def pad(rows, value):
            return torch.nn.utils.rnn.pad_sequence(rows, True, value)
        def collate(batch):
            ids = pad(batch, pad_id)
            return {inputs}, {labels}
        return DataLoader(texts, batch_size, collate_fn=collate, {options})
    """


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
    "mean_mask_loss": [
        (loss(start="pass"), "changed the model"),
        (loss(start="model = copy.deepcopy(model)"), "and the mean is"),
        (loss(end="pass"), "in training mode"),
        (loss(end="model.train()"), "in evaluation mode"),
        (loss(context="torch.enable_grad()"), "recorded gradients"),
        (loss(result="np.mean([each for each, _ in losses])"), "short last batch"),
        (loss(size="min(batch_size, 7), drop_last=True"), "short last batch"),
        (loss(size="len(dataset)"), "batches of that size"),
        (loss(result="losses"), "a number"),
    ],
    "split_by_group": [
        (split("random.Random(seed).sample(list(set(groups)), held_out)"), "order of a `set`"),
        (split("sorted(set(groups), key=lambda g: hash((seed, g)))[:held_out]"), "A second run"),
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
    "next_token_loader": [
        (tokens(labels="ids[:, :-1]"), "the token after its input"),
        (tokens(labels="ids[:, 1:]"), "-100 at padding"),
        (tokens(labels="ids.masked_fill(ids == pad_id, -100)[:, 1:]"), "A real token was left out"),
        (tokens(inputs="ids[:, :-1]"), "last token off first"),
        (tokens(inputs="pad([text[:-1] for text in batch], 0)"), "pad with `pad_id`"),
        (tokens(labels="ids[:, 1:].float()"), "Keep `torch.int64`"),
        (tokens(labels="batch[0].zero_()"), "changed the texts"),
        (tokens(options="drop_last=True"), "gave 1 batches"),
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
    "mean_mask_loss": [
        loss(),
        loss(start="model = copy.deepcopy(model).eval()", end="pass"),
        loss(result="np.average([x for x, _ in losses], weights=[n for _, n in losses])"),
    ],
    "split_by_group": [
        split("np.random.default_rng(seed).choice(sorted(set(groups)), held_out, replace=False)"),
        split(
            "random.Random(seed).sample(list(dict.fromkeys(groups)), held_out)",
            result="[np.array(rest[::-1]), np.array(held)]",
        ),
    ],
    "pair_by_name": [pair(), pair(stem="photo.rpartition('.')[0]")],
    "next_token_loader": [tokens(), tokens(labels="pad(batch, -100)[:, 1:]")],
    "flip_together": [
        flip("both = random_flip(torch.cat([image, mask]))[0]; return both[:3], both[3:].to(mask)"),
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
