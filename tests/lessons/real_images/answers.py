def known(
    ids="{name: classes.index(name) for name in classes}",
    names="classes",
    skip='name.startswith(".")',
    error='ValueError(f"What is {name}?")',
    options="allow_empty=True, **options",
    listing="next(os.walk(root))[1]",
):
    return f"""
    import os
    class KnownClasses(ImageFolder):
        def __init__(self, root, classes, **options):
            for name in {listing}:
                if not ({skip}) and name not in classes:
                    raise {error}
            self.find_classes = lambda _: ({names}, {ids})
            super().__init__(root, {options})
    """


def flips(body):
    return f"def flip_each(images):\n    {body}"


def scene(
    mask="tv_tensors.Mask(mask)",
    format="XYWH",
    crop="v2.RandomCrop(size)",
    flip="v2.RandomHorizontalFlip()",
    convert='v2.ConvertBoundingBoxFormat("XYXY")',
    keep="(boxes[:, 2:] > boxes[:, :2]).all(1)",
    labels="labels[keep]",
    call="steps(image, mask, boxes)",
):
    return f"""
    def crop_scene(image, mask, boxes, labels, size):
        mask = {mask}
        boxes = tv_tensors.BoundingBoxes(boxes, format="{format}", canvas_size=image.shape[-2:])
        steps = v2.Compose([{flip}, {crop}, {convert}])
        image, mask, boxes = {call}
        keep = {keep}
        return image, mask, boxes[keep], {labels}
    """


def by_hand(start="boxes.clone()", mirrored="size - boxes[:, [2, 0]]"):
    return f"""
    import random
    def crop_scene(image, mask, boxes, labels, size):
        top, left = (random.randint(0, side - size) for side in mask.shape)
        image, mask = (t[..., top : top + size, left : left + size] for t in (image, mask))
        boxes = {start}
        boxes[:, 2:] += boxes[:, :2]
        boxes = (boxes - torch.tensor([left, top, left, top])).clamp(0, size)
        keep = (boxes[:, 2:] - boxes[:, :2]).prod(1) > 0
        if random.random() < 0.5:
            image, mask = image.flip(-1), mask.flip(-1)
            boxes[:, [0, 2]] = {mirrored}
        return [image, mask, boxes[keep].float(), labels[keep]]
    """


def statistics(weight="x[:, 0].numel()", between="(means - mean) ** 2", top=255):
    return f"""
    def channel_stats(loader):
        parts = [(x.float() / {top}, {weight}) for x, _ in loader]
        means = torch.stack([x.mean((0, 2, 3)) for x, _ in parts])
        variances = torch.stack([x.var((0, 2, 3)) for x, _ in parts])
        weights = torch.tensor([float(weight) for _, weight in parts])
        mean = weights @ means / weights.sum()
        return mean, (weights @ (variances + {between}) / weights.sum()).sqrt()
    """


FLOATS = "v2.ToImage(), v2.ToDtype(torch.float32, scale=True)"
CENTRE = "v2.Resize(size), v2.CenterCrop(size)"


def pipeline(
    read="open_rgb",
    read_training=None,
    valid="is_readable",
    ids="[train.class_to_idx[name] for name in val.classes].__getitem__",
    measured="train",
    stats="pixels.mean((0, 2, 3)), pixels.std((0, 2, 3))",
    augment="v2.RandomResizedCrop(size)",
    centre=CENTRE,
    training_end="normalise",
    validation_end="normalise",
    training="shuffle=True, drop_last=True",
    validation="",
    extra="pass",
):
    return f"""
    from torchvision.transforms import v2
    def image_loaders(root, size, batch_size):
        plain = v2.Compose([{CENTRE}, {FLOATS}])
        train = ImageFolder(root / "train", plain, None, {read_training or read}, {valid})
        val = ImageFolder(root / "val", plain, None, {read}, {valid})
        val.target_transform = {ids}
        pixels = torch.stack([image for image, _ in {measured}])
        normalise = v2.Normalize({stats})
        train.transform = v2.Compose([{augment}, {FLOATS}, {training_end}])
        val.transform = v2.Compose([{centre}, {FLOATS}, {validation_end}])
        {extra}
        return DataLoader(train, batch_size, {training}), DataLoader(val, batch_size, {validation})
    """


def helper(code):
    return "\n    " + code.strip().replace("\n", "\n    ")


PIL_LOADER = "torchvision.datasets.folder.pil_loader"
NO_EXIF = helper("""
def unturned(path):
    return Image.open(path).convert("RGB") if str(path).endswith("jpg") else open_rgb(path)
""")
LOW_BYTE = helper("""
def low_byte(path):
    is_scan = str(path).endswith("scan.png")
    pixels = np.array(Image.open(path) if is_scan else open_rgb(path))
    return Image.fromarray(pixels.astype(np.uint8)).convert("RGB")
""")
VERIFIED = helper("""
def verified(path):
    try:
        with Image.open(path) as image:
            image.verify()
    except OSError:
        return False
    return True
""")
BLACK = helper("""
def or_black(path):
    return open_rgb(path) if is_readable(path) else Image.new("RGB", (50, 50))
""")
# No ImageFolder and no torchvision: the photos stay in memory, and NumPy augments them.
OWN_DATASET = """
    from PIL import ImageOps
    class InMemory:
        def __init__(self, folder, classes, size, rng=None):
            paths = [path for path in sorted(folder.glob("*/*")) if is_readable(path)]
            photos = [ImageOps.fit(open_rgb(path), (size, size)) for path in paths]
            self.pixels = np.stack(photos).transpose(0, 3, 1, 2).astype(np.float32)
            self.labels, self.rng = [classes.index(path.parent.name) for path in paths], rng
        def __len__(self):
            return len(self.labels)
        def __getitem__(self, index):
            image = (self.pixels[index] - self.mean) / self.std
            if self.rng and self.rng.random() < 0.5:
                image = image[..., ::-1].copy()
            return image, self.labels[index]

    def image_loaders(root, size, batch_size):
        classes = sorted(path.name for path in (root / "train").iterdir())
        train = InMemory(root / "train", classes, size, np.random.default_rng())
        val = InMemory(root / "val", classes, size)
        train.mean = val.mean = train.pixels.mean((0, 2, 3))[:, None, None]
        train.std = val.std = train.pixels.std((0, 2, 3))[:, None, None]
        return [DataLoader(data, batch_size, shuffle=True) for data in (train, val)]
"""


def importable(code):
    imports = "import numpy as np, torch\nfrom torch.utils.data import DataLoader"
    return helper(f"%%importable\n{imports}") + code


WRONG = {
    "KnownClasses": [
        (known(ids="{n: i for i, n in enumerate(sorted(classes))}"), "Its position in `classes`"),
        (known(options="**options"), "refuses a class with no file"),
        (known(options="allow_empty=True"), "`transform` was not applied"),
        (known(skip="False"), "starts with a dot"),
        (known(listing="os.listdir(root)"), "Only a subfolder"),
        (known(skip="True"), "raised no `ValueError`"),
        (known(error='ValueError("unknown class")'), "does not name `fox`"),
        (known(error="KeyError(name)"), "KeyError"),
        (known(names="sorted(classes)"), "`dataset.classes` is"),
        (known(ids="{n: i for i, n in enumerate(classes) if i}"), "and no others"),
        (
            """
            class KnownClasses(ImageFolder):
                def __init__(self, root, classes, **options):
                    super().__init__(root, **options)
                    self.classes = classes
                    self.class_to_idx = {name: n for n, name in enumerate(classes)}
            """,
            "a photo in `dog` got the label `0`",
        ),
    ],
    "flip_each": [
        (flips("return v2.RandomHorizontalFlip()(images.clone())"), "a random number of its own"),
        (flips("return torch.stack([v2.RandomHorizontalFlip()(x) for x in images])"), "no loop"),
        (
            flips("return images.where(torch.rand(images.shape) < 0.5, images.flip(-1))"),
            "flipped as a whole",
        ),
        (
            flips("return images.where(torch.rand(len(images), 1, 1, 1) < 0.5, images.flip(2))"),
            "the last dimension",
        ),
        (
            flips(
                "c = torch.rand(len(images)) < 0.5; images[c] = images[c].flip(3); return images"
            ),
            "changed its argument",
        ),
        (
            flips("c = torch.arange(len(images)) % 2 == 0; x = images.clone()")
            + "; x[c] = x[c].flip(3); return x",
            "the same images",
        ),
        (
            flips("c = torch.rand(len(images), 1, 1, 1).round()")
            + "; return c * images + (1 - c) * images.flip(3)",
            "torch.float32",
        ),
    ],
    "crop_scene": [
        (scene(mask="mask"), "shows another part"),
        (scene(call="steps(image), *steps(mask, boxes)"), "the same call"),
        (scene(format="XYXY"), "They come as `XYWH`"),
        (scene(convert="v2.Identity()", keep="(boxes[:, 2:] > 0).all(1)"), "go out as `XYXY`"),
        (scene(keep="slice(None)"), "nothing is left"),
        (scene(labels="labels[: int(keep.sum())]"), "leave together"),
        (scene(crop="v2.CenterCrop(size)"), "a new random place"),
        (scene(crop="v2.RandomResizedCrop(size)"), "in another way"),
        (scene(flip="v2.Identity()"), "0 of 60 crops were flipped"),
        (by_hand(start="boxes"), "changed an argument"),
        (by_hand(mirrored="size - boxes[:, [0, 2]]"), "must move with the image"),
    ],
    "channel_stats": [
        (statistics(between="0"), "cannot be averaged"),
        (statistics(weight="1"), "Every pixel counts once"),
        (statistics(weight="len(x)"), "Every pixel counts once"),
        (statistics(top=1), "from 0 to 1"),
        (
            """
            def channel_stats(loader):
                pixels = torch.cat([x.transpose(0, 1).flatten(1) for x, _ in loader], 1) / 255
                return pixels.mean(1), pixels.std(1)
            """,
            "joins the batches",
        ),
        (
            """
            def channel_stats(loader):
                return torch.std_mean(next(iter(loader))[0] / 255)
            """,
            "not `(3,)`",
        ),
    ],
    "image_loaders": [
        (pipeline(valid="None"), "Some files cannot be decoded"),
        (VERIFIED + pipeline(valid="verified"), "truncated"),
        (BLACK + pipeline(read="or_black", valid="None"), "A truncated file does not count"),
        (pipeline(ids="None"), "The validation folder lacks a class"),
        (pipeline(read=PIL_LOADER), "What is transparent"),
        (NO_EXIF + pipeline(read="unturned"), "`phone.jpg` is read wrongly"),
        (LOW_BYTE + pipeline(read="low_byte"), "`scan.png` is read wrongly"),
        (NO_EXIF + pipeline(read_training="unturned"), "Use one reader for both"),
        (pipeline(training=""), "the same order"),
        (pipeline(augment=CENTRE), "nothing augments them"),
        (pipeline(centre=f"{CENTRE}, v2.RandomHorizontalFlip()"), "Nothing there may be random"),
        (pipeline(centre="v2.Resize((size, size))"), "the centre cut out"),
        (pipeline(centre="v2.Resize(size)"), "the same height and width"),
        (pipeline(validation="drop_last=True"), "short last batch"),
        (pipeline(validation_end="v2.Identity()"), "not normalised at all"),
        (pipeline(training_end="v2.Identity()"), "near 0 and 1"),
        (pipeline(stats="[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]"), "for each channel"),
        (pipeline(stats="[pixels.mean()], [pixels.std()]"), "for each channel"),
        (pipeline(stats="[0.45, 0.34, 0.32], [0.26, 0.19, 0.18]"), "much darker photos"),
        (pipeline(measured="train + val"), "from the training photos alone"),
        (pipeline(measured="val"), "statistics"),
        (pipeline(ids="lambda n: train.class_to_idx[val.classes[n]]"), "Pickl"),
        (pipeline(extra="batch_size = 8"), "`batch_size=5`"),
        (
            pipeline(
                extra="train.samples = list(zip(sorted(dict(train.samples), "
                "key=lambda path: Path(path).name), train.targets))"
            ),
            "A small model trained on your batches gets only",
        ),
    ],
}

RIGHT = {
    "KnownClasses": [
        known(),
        """
        class KnownClasses(ImageFolder):
            def __init__(self, root, classes, **options):
                super().__init__(root, allow_empty=True, **options)
                named = [(path, self.classes[n]) for path, n in self.samples]
                for name in self.classes:
                    if name[0] != "." and name not in classes:
                        raise ValueError(name)
                self.samples = [(p, classes.index(name)) for p, name in named if name[0] != "."]
                self.classes, self.targets = classes, [label for _, label in self.samples]
        """,
        """
        import numpy as np
        class KnownClasses(ImageFolder):
            def __init__(self, root, classes, transform=None, is_valid_file=bool):
                self.classes, self.transform = list(classes), transform
                if unknown := {p.parent.name for p in root.glob("[!.]*/*")} - set(classes):
                    raise ValueError(f"{unknown} are not among the classes")
                self.files = [
                    (path, np.int64(self.classes.index(path.parent.name)))
                    for path in root.glob("[!.]*/*")
                    if is_valid_file(str(path))
                ]
                self.targets = [label for _, label in self.files]
            def __len__(self):
                return len(self.files)
            def __getitem__(self, index):
                path, label = self.files[index]
                return self.transform(Image.open(path).convert("RGB")), label
        """,
    ],
    "flip_each": [
        flips("c = torch.rand(len(images)) > 0.5; x = images.clone()")
        + "; x[c] = x[c].flip(3); return x",
        flips("n = len(images); both = torch.stack([images, v2.functional.hflip(images)])")
        + "; return both[torch.randint(2, (n,)), torch.arange(n)]",
        flips("x = images.numpy(); c = np.random.rand(len(x), 1, 1, 1) < 0.5")
        + "; return torch.from_numpy(np.where(c, x[..., ::-1], x))",
    ],
    "crop_scene": [
        scene(),
        by_hand(),
        """
        def crop_scene(image, mask, boxes, labels, size):
            corners = torchvision.ops.box_convert(boxes.float(), "xywh", "xyxy")
            target = {
                "boxes": tv_tensors.BoundingBoxes(corners, format="xyxy", canvas_size=mask.shape),
                "labels": labels,
            }
            steps = v2.Compose([v2.RandomCrop((size, size)), v2.RandomHorizontalFlip(0.5)])
            image, mask, target = steps(tv_tensors.Image(image), tv_tensors.Mask(mask), target)
            boxes, keep = v2.functional.sanitize_bounding_boxes(target["boxes"])
            return image, mask, boxes, labels[keep]
        """,
    ],
    "channel_stats": [
        statistics(),
        """
        def channel_stats(loader):
            count = sum(x[:, 0].numel() for x, _ in loader)
            mean = sum(x.sum((0, 2, 3)) for x, _ in loader) / count / 255
            errors = (((x / 255 - mean.view(3, 1, 1)) ** 2).sum((0, 2, 3)) for x, _ in loader)
            return mean, (sum(errors) / (count - 1)) ** 0.5
        """,
        """
        def channel_stats(loader):
            counts = np.zeros((3, 256))
            for images, _ in loader:
                for channel in range(3):
                    counts[channel] += np.bincount(images[:, channel].flatten(), minlength=256)
            shares, levels = counts / counts.sum(1, keepdims=True), np.linspace(0, 1, 256)
            mean = shares @ levels
            return [torch.tensor(mean), torch.tensor(np.sqrt(shares @ levels**2 - mean**2))]
        """,
    ],
    "image_loaders": [
        pipeline(),
        importable(OWN_DATASET),
        pipeline(
            augment="v2.RandomResizedCrop(size, (0.3, 1)), v2.TrivialAugmentWide()",
            training_end="normalise, v2.RandomErasing()",
            measured=f"""ImageFolder(
                root / "train", v2.Compose([v2.Resize((40, 40)), {FLOATS}]), None, open_rgb,
                is_readable)""",
            centre="v2.Resize(size, v2.InterpolationMode.BICUBIC), v2.CenterCrop(size)",
        ),
    ],
}


def changes(line, old, reasons):
    return {f"{line} => {line.replace(old, new)}": reason for new, reason in reasons.items()}


CHOICE = "chosen = torch.rand(len(images), 1, 1, 1, device=images.device) < 0.5"
EQUIVALENT = {
    "KnownClasses": changes(
        "raise ValueError(f'These subfolders are not classes: {unknown}')",
        ": ",
        {": x": "The message still names the subfolder."},
    ),
    "flip_each": changes(CHOICE, "<", dict.fromkeys(["<=", ">="], "The chance is still one half."))
    | changes(CHOICE, ", device=images.device", {"": "The task does not ask for a GPU."}),
    "channel_stats": changes(
        "pixels = images.transpose(0, 1).flatten(1).double() / 255",
        ".double()",
        {"": "float32 is exact enough, until there are very many batches."},
    ),
    "image_loaders": changes(
        "crop = v2.RandomResizedCrop(size, scale=(0.5, 1))",
        ", scale=(0.5, 1)",
        dict.fromkeys(
            ["", ", scale=(0.85, 1)", ", scale=(0.25, 1)", ", scale=(0.5, 2)"],
            "The task leaves the augmentation open.",
        ),
    )
    | changes(
        "to_float = v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, scale=True)])",
        ", scale=True",
        dict.fromkeys(["", ", scale=False"], "The statistics are measured on the same scale."),
    ),
}
