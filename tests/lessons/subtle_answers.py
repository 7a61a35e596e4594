"""Wrong answers that work on tidy data. A model wrote them from the tasks alone."""

SUBTLE = {
    "first_loader": [
        # Numbers such as 0.5 are cut to whole numbers.
        r"""
        def first_loader(samples, batch_size):
            import torch
            return DataLoader(torch.tensor(samples, dtype=torch.long), batch_size=batch_size)
        """,
    ],
    "Windows": [
        # Int64 timestamps above 2**24 and float64 values change.
        r"""
        class Windows(Dataset):
            def __init__(self, series, width):
                self.series, self.width = series.float(), width
            def __len__(self):
                return max(0, len(self.series) - self.width)
            def __getitem__(self, index):
                return self.series[index : index + self.width], self.series[index + self.width]
        """,
    ],
    "Readings": [
        # A file replaced by rename (log rotation) is not seen.
        r"""
        class Readings(IterableDataset):
            def __init__(self, path):
                self.file = open(path, encoding="utf-8-sig")
            def __iter__(self):
                self.file.seek(0)
                for line in self.file.read().splitlines():
                    if line.strip():
                        yield float(line)
        """,
    ],
    "stream_batches": [
        # Samples that are strings: default_collate returns the same list, which is then cleared,
        # so kept batches change.
        r"""
        def stream_batches(samples, batch_size, drop_last):
            group = []
            for sample in samples:
                group.append(sample)
                if len(group) == batch_size:
                    yield default_collate(group)
                    group.clear()
            if group and not drop_last:
                yield default_collate(group)
        """,
    ],
    "training_loader": [
        # Loses one when the last batch has one row.
        r"""
        def training_loader(features, labels, batch_size):
            return DataLoader(
                TensorDataset(features, labels),
                batch_size=batch_size,
                shuffle=True,
                drop_last=len(labels) % batch_size == 1,
            )
        """,
        # Labels such as 0.5 are cut.
        r"""
        def training_loader(features, labels, batch_size):
            return DataLoader(
                TensorDataset(features, labels.long()), batch_size=batch_size, shuffle=True
            )
        """,
    ],
    "split_loaders": [
        # With an empty held_out, validation serves the whole dataset.
        r"""
        def split_loaders(dataset, held_out, batch_size):
            rest = [i for i in range(len(dataset)) if i not in held_out]
            return (
                DataLoader(dataset, batch_size, sampler=SubsetRandomSampler(rest)),
                DataLoader(dataset, batch_size, sampler=held_out or None),
            )
        """,
    ],
    "equal_classes_loader": [
        # Sizes 60 and 40 stay 60:40.
        r"""
        def equal_classes_loader(dataset, labels, batch_size):
            from collections import Counter
            counts = Counter(labels)
            weights = [max(counts.values()) // counts[l] for l in labels]
            return DataLoader(
                dataset, batch_size, sampler=WeightedRandomSampler(weights, len(dataset))
            )
        """,
    ],
    "unpadded_loader": [
        # Real ranks are separate Pythons with different string hashes.
        r"""
        def unpadded_loader(dataset, batch_size, rank, world_size):
            order = sorted(range(len(dataset)), key=lambda i: hash(f"sample-{i}"))
            return DataLoader(dataset, batch_size, sampler=order[rank::world_size])
        """,
    ],
    "start_epoch": [
        # Misses a subclass of DistributedSampler, which the old function handled.
        r"""
        def start_epoch(loader, epoch):
            for sampler in (loader.sampler, getattr(loader.batch_sampler, "sampler", None)):
                if type(sampler).__name__ == "DistributedSampler":
                    sampler.set_epoch(epoch)
        """,
    ],
    "pad_batch": [
        # A real -100, the usual ignore_index.
        r"""
        def pad_batch(samples):
            tokens = pad_sequence(samples, batch_first=True, padding_value=-100)
            mask = tokens != -100
            return tokens * mask, mask
        """,
        # Tokens above 2**24 change on the way through float32.
        r"""
        def pad_batch(samples):
            tokens = torch.zeros(len(samples), max(map(len, samples)))
            mask = torch.zeros_like(tokens, dtype=torch.bool)
            for row, s in enumerate(samples):
                tokens[row, : len(s)] = s
                mask[row, : len(s)] = True
            return tokens.long(), mask
        """,
    ],
    "make_padder": [
        # Real zeros are replaced too.
        r"""
        %%importable
        from functools import partial
        from torch.nn.utils.rnn import pad_sequence
        def pad_with(value, samples):
            padded = pad_sequence(samples, batch_first=True)
            return padded.masked_fill(padded == 0, value)
        def make_padder(value):
            return partial(pad_with, value)
        """,
    ],
    "ShardedFiles": [
        # Splits at U+2028, U+0085 and form feed.
        r"""
        %%importable
        from torch.utils.data import IterableDataset, get_worker_info
        class ShardedFiles(IterableDataset):
            def __init__(self, paths):
                self.paths = paths
            def __iter__(self):
                info = get_worker_info()
                for path in self.paths[info.id :: info.num_workers] if info else self.paths:
                    yield from path.read_text(encoding="utf-8").splitlines()
        """,
    ],
    "uint8_loader": [
        # Not repaired: still pins in the worker, and fails on a machine with a GPU.
        r"""
        %%importable
        import numpy as np
        import torch
        from PIL import Image
        from torch.utils.data import DataLoader
        class PhotoFiles:
            def __init__(self, files):
                self.files = files
            def __len__(self):
                return len(self.files)
            def __getitem__(self, index):
                path, label = self.files[index]
                image = torch.from_numpy(np.array(Image.open(path))).permute(2, 0, 1)
                return (image.pin_memory() if torch.cuda.is_available() else image), label
        def uint8_loader(files, batch_size):
            return DataLoader(PhotoFiles(files), batch_size, num_workers=2, pin_memory=True)
        """,
    ],
    "send": [
        # A range raises TypeError.
        r"""
        def send(batch, device):
            if isinstance(batch, torch.Tensor):
                return batch.to(device, non_blocking=True)
            if isinstance(batch, dict):
                return {k: send(v, device) for k, v in batch.items()}
            if hasattr(batch, "_fields"):
                return type(batch)(*(send(v, device) for v in batch))
            if isinstance(batch, Sequence) and not isinstance(batch, (str, bytes)):
                return type(batch)([send(v, device) for v in batch])
            return batch
        """,
        # A named tuple with a field `to` fails, and other objects with .to are moved.
        r"""
        def send(batch, device):
            if hasattr(batch, "to"):
                return batch.to(device, non_blocking=True)
            if isinstance(batch, dict):
                return {k: send(v, device) for k, v in batch.items()}
            if hasattr(batch, "_fields"):
                return type(batch)(*(send(v, device) for v in batch))
            if isinstance(batch, (list, tuple)):
                return type(batch)(send(v, device) for v in batch)
            return batch
        """,
        # Those in an OrderedDict or defaultdict stay behind.
        r"""
        def send(batch, device):
            if isinstance(batch, torch.Tensor):
                return batch.to(device, non_blocking=True)
            if type(batch) is dict:
                return {k: send(v, device) for k, v in batch.items()}
            if hasattr(batch, "_fields"):
                return type(batch)(*(send(v, device) for v in batch))
            if isinstance(batch, (list, tuple)):
                return type(batch)(send(v, device) for v in batch)
            return batch
        """,
    ],
    "can_view": [
        # Floor division hides a small gap: (3, 2), (5, 2) to (6,) gives True.
        r"""
        def can_view(shape, strides, new_shape):
            import math
            dims = [(n, s) for n, s in zip(shape, strides) if n != 1]
            boundaries = {math.prod(new_shape[:k]) for k in range(len(new_shape) + 1)}
            count = 1
            for (n, s), (m, t) in zip(dims, dims[1:]):
                count *= n
                if (t == 0 and s != 0 or t != 0 and s // t != m) and count not in boundaries:
                    return False
            return True
        """,
    ],
    "mirrored_corner": [
        # For a tall photo with size == width nothing is copied, and the sample keeps the whole
        # mirrored array alive, although its storage reports a small size.
        r"""
        def mirrored_corner(photo, size):
            mirrored = photo[:, ::-1].copy()
            corner = np.ascontiguousarray(mirrored[:size, :size])
            return torch.from_numpy(corner).permute(2, 0, 1)
        """,
    ],
    "globals_read": [
        # Counts a closures variable, which is neither global nor built in.
        r"""
        def globals_read(function):
            kinds = ("LOAD_GLOBAL", "LOAD_DEREF")
            return {i.argval for i in dis.get_instructions(function) if i.opname in kinds}
        """,
    ],
    "relabel_mask": [
        # The Cityscapes entry {-1: -1} changes id 255, and a key above 255 raises.
        r"""
        def relabel_mask(mask, classes):
            table = torch.full((256,), 255, dtype=torch.int64)
            for old, new in classes.items():
                table[old] = new
            return table[mask.long()]
        """,
    ],
    "cache_is_fresh": [
        # A source with the time 999.5 and a header with 1000 is called fresh; Python recompiles.
        r"""
        def cache_is_fresh(cache, source):
            header = cache.read_bytes()[:16].ljust(16, b"\0")
            magic, _, modified, size = struct.unpack("<4sIII", header)
            stat = source.stat()
            return (
                magic == importlib.util.MAGIC_NUMBER
                and size == stat.st_size
                and abs(modified - stat.st_mtime) < 1
            )
        """,
        # Python ignores the cache files own time: wrong when that is older than the sources.
        r"""
        def cache_is_fresh(cache, source):
            header = cache.read_bytes()[:16].ljust(16, b"\0")
            magic, _, modified, size = struct.unpack("<4sIII", header)
            stat = source.stat()
            return (
                magic == importlib.util.MAGIC_NUMBER
                and size == stat.st_size
                and modified == int(stat.st_mtime)
                and cache.stat().st_mtime >= stat.st_mtime
            )
        """,
    ],
    "bytes_held": [
        # Counts tensors in a set or a deque.
        r"""
        def bytes_held(batch):
            from collections.abc import Collection, Mapping
            sizes = {}
            def visit(x):
                if isinstance(x, torch.Tensor):
                    sizes[x.untyped_storage().data_ptr()] = x.untyped_storage().nbytes()
                elif isinstance(x, Collection) and not isinstance(x, (str, bytes, np.ndarray)):
                    for value in x.values() if isinstance(x, Mapping) else x:
                        visit(value)
            visit(batch)
            return sum(sizes.values())
        """,
    ],
    "fetch_in_threads": [
        # A read that raises gives None silently, unlike the list comprehension.
        r"""
        def fetch_in_threads(dataset, indices, threads):
            indices = list(indices)
            out = [None] * len(indices)
            def run(place):
                out[place] = dataset[indices[place]]
            with ThreadPoolExecutor(threads) as pool:
                pool.map(run, range(len(indices)))
            return out
        """,
    ],
    "SkipsBadFiles": [
        # A file that fails once and then reads is forgotten. A real None sample counts as failed.
        r"""
        %%importable
        import torch
        class SkipsBadFiles:
            def __init__(self, dataset):
                self.dataset = dataset
                self.bad = torch.zeros(len(dataset), dtype=torch.bool).share_memory_()
            def __len__(self):
                return len(self.dataset)
            def __getitem__(self, i):
                try:
                    sample = self.dataset[i]
                except OSError:
                    sample = None
                self.bad[i] = sample is None
                return sample
            def failed(self):
                return self.bad.nonzero().flatten().tolist()
        """,
        # A spawned worker gets a copy of the NumPy view.
        r"""
        %%importable
        import torch
        class SkipsBadFiles:
            def __init__(self, dataset):
                self.dataset = dataset
                self.bad = torch.zeros(len(dataset), dtype=torch.bool).share_memory_().numpy()
            def __len__(self):
                return len(self.dataset)
            def __getitem__(self, i):
                try:
                    return self.dataset[i]
                except OSError:
                    self.bad[i] = True
            def failed(self):
                return self.bad.nonzero()[0].tolist()
        """,
        # With exactly one bad file, failed() is a number and not a list.
        r"""
        %%importable
        import torch
        class SkipsBadFiles:
            def __init__(self, dataset):
                self.dataset = dataset
                self.bad = torch.zeros(len(dataset), dtype=torch.bool).share_memory_()
            def __len__(self):
                return len(self.dataset)
            def __getitem__(self, i):
                try:
                    return self.dataset[i]
                except OSError:
                    self.bad[i] = True
            def failed(self):
                return self.bad.nonzero().squeeze().tolist()
        """,
    ],
    "TarSamples": [
        # Reads everything between members that are far apart.
        r"""
        %%importable
        class TarSamples:
            def __init__(self, path, index):
                self.path = path
                groups = {}
                for name, place in index.items():
                    key, field = split_name(name)
                    groups.setdefault(key, {})[field] = place
                self.groups = list(groups.items())
            def __len__(self):
                return len(self.groups)
            def __getitem__(self, i):
                key, fields = self.groups[i]
                start = min(o for o, _ in fields.values())
                end = max(o + s for o, s in fields.values())
                with open(self.path, "rb") as file:
                    file.seek(start)
                    data = file.read(end - start)
                return {
                    "__key__": key,
                    **{f: data[o - start : o - start + s] for f, (o, s) in fields.items()},
                }
        """,
    ],
    "write_shards": [
        # Dealt like cards, so the same samples always share a shard.
        r"""
        def write_shards(samples, folder, per_shard):
            count = -(-len(samples) // per_shard)
            dealt = [s for start in range(count) for s in samples[start::count]]
            parts = [dealt[i : i + per_shard] for i in range(0, len(dealt), per_shard)]
            random.shuffle(parts)
            paths = []
            for n, part in enumerate(parts):
                random.shuffle(part)
                paths.append(folder / f"{n}.tar")
                paths[-1].write_bytes(
                    pack(
                        (s["__key__"] + f, d)
                        for s in part
                        for f, d in s.items()
                        if f != "__key__"
                    )
                )
            return paths
        """,
    ],
    "fetch_member": [
        # Strips 'padding', so data that ends in zero bytes is cut.
        r"""
        def fetch_member(s3, bucket, key, offset, size):
            if size == 0:
                return b""
            reply = s3.get_object(
                Bucket=bucket, Key=key, Range=f"bytes={offset}-{offset + size - 1}"
            )
            return reply["Body"].read().rstrip(b"\0")
        """,
    ],
    "scoring_loader": [
        # The second pass serves nothing.
        r"""
        def scoring_loader(validation):
            return DataLoader(validation, batch_size=100, sampler=iter(range(len(validation))))
        """,
    ],
    "read_photo": [
        # Any size: an image smaller than 32 by 24 keeps its shape.
        r"""
        def read_photo(path):
            image = torch.from_numpy((np.array(Image.open(path)) / 255 - MEAN) / STD).permute(
                2, 0, 1
            )
            if image.shape[1] <= 24 and image.shape[2] <= 32:
                return image
            return interpolate(image[None], (24, 32), mode="bilinear", antialias=True)[0]
        """,
    ],
    "split_photos": [
        # If a file is listed twice and one entry is held out, training loses the other.
        r"""
        def split_photos(photos, held_out):
            held = [photos.files[i] for i in held_out]
            return Photos(
                [f for f in photos.files if f not in held], photos.read, photos.transform
            ), Photos(held, photos.read)
        """,
    ],
    "Jitter": [
        # Seed 0 does not repeat.
        r"""
        %%importable
        import numpy as np
        class Jitter:
            def __init__(self, seed=0):
                self.rng = np.random.default_rng(seed or None)
            def __call__(self, image):
                image = image.roll(self.rng.integers(-3, 4, size=2).tolist(), dims=(1, 2))
                return image.flip(2) if self.rng.random() < 0.5 else image
        """,
    ],
    "rank_loader": [
        # Does not repeat in another run of Python.
        r"""
        def rank_loader(dataset, batch_size, seed, rank, world_size):
            sampler = DistributedSampler(dataset, world_size, rank, seed=seed)
            return DataLoader(
                dataset,
                batch_size,
                sampler=sampler,
                generator=seeded(hash(f"{seed}/{rank}") % 2**32),
            )
        """,
    ],
    "batches_from": [
        # A second stop after a resume in epoch 1 saves the wrong epoch.
        r"""
        def batches_from(loader, epochs, saved):
            start = 0
            if saved:
                start = saved["epoch"]
                loader.load_state_dict(saved["loader"])
            for n, epoch in enumerate(range(start, epochs)):
                loader.sampler.set_epoch(epoch)
                for batch in loader:
                    yield batch, {"epoch": n, "loader": loader.state_dict()}
        """,
        # One dict is yielded every time, so a kept checkpoint resumes at a later batch.
        r"""
        def batches_from(loader, epochs, saved):
            checkpoint = dict(saved) if saved else {"epoch": 0}
            if saved:
                loader.load_state_dict(saved["loader"])
            for epoch in range(checkpoint["epoch"], epochs):
                loader.sampler.set_epoch(epoch)
                for batch in loader:
                    checkpoint.update(epoch=epoch, loader=loader.state_dict())
                    yield batch, checkpoint
        """,
    ],
    "fetch_rows": [
        # Reads a group again when a batch needs more than 8 groups.
        r"""
        def fetch_rows(reader, indices):
            starts = np.cumsum(
                [0]
                + [reader.metadata.row_group(g).num_rows for g in range(reader.num_row_groups)]
            )
            @lru_cache(maxsize=8)
            def column(g):
                return reader.read_row_group(g, columns=["image"])["image"]
            groups = (np.searchsorted(starts, indices, side="right") - 1).tolist()
            return [column(g)[int(i - starts[g])].as_py() for g, i in zip(groups, indices)]
        """,
        # A NumPy array of bytes drops zero bytes at the end of an image.
        r"""
        def fetch_rows(reader, indices):
            starts = np.cumsum(
                [0]
                + [reader.metadata.row_group(g).num_rows for g in range(reader.num_row_groups)]
            )
            groups = (np.searchsorted(starts, indices, side="right") - 1).tolist()
            read = {
                g: np.array(reader.read_row_group(g, columns=["image"])["image"].to_pylist())
                for g in set(groups)
            }
            return [bytes(read[g][i - starts[g]]) for g, i in zip(groups, indices)]
        """,
    ],
    "PerProcess": [
        # A handle that is false, such as an empty shelf, is opened in every call.
        r"""
        %%importable
        import os
        class PerProcess:
            def __init__(self, opener):
                self.opener, self.pid, self.handle = opener, None, None
            def get(self):
                if not self.handle or self.pid != os.getpid():
                    self.handle, self.pid = self.opener(), os.getpid()
                return self.handle
            def __reduce__(self):
                return PerProcess, (self.opener,)
        """,
        # A forked process that is not a loaders worker uses the parents handle.
        r"""
        %%importable
        from torch.utils.data import get_worker_info
        class PerProcess:
            def __init__(self, opener):
                self.opener, self.handles = opener, {}
            def get(self):
                info = get_worker_info()
                key = info.id if info else None
                if key not in self.handles:
                    self.handles[key] = self.opener()
                return self.handles[key]
            def __reduce__(self):
                return PerProcess, (self.opener,)
        """,
    ],
    "flip_together": [
        # A bool or integer mask comes back as floats, also in the calls that flip neither.
        r"""
        def flip_together(image, mask):
            [both] = random_flip(torch.cat([image, mask]))
            return both[:3], both[3:]
        """,
    ],
    "next_token_loader": [
        # A second loader with another pad_id changes the first.
        r"""
        %%importable
        from torch.nn.utils.rnn import pad_sequence
        from torch.utils.data import DataLoader
        def shift(batch):
            return pad_sequence([t[:-1] for t in batch], True, shift.pad_id), pad_sequence(
                [t[1:] for t in batch], True, -100
            )
        def next_token_loader(texts, batch_size, pad_id):
            shift.pad_id = pad_id
            return DataLoader(texts, batch_size, collate_fn=shift)
        """,
    ],
    "pair_by_name": [
        # Fails for a photo named face_mask_1.png.
        r"""
        def pair_by_name(photos, masks):
            owner = {m.replace("_mask", ""): m for m in masks if m.endswith("_mask.png")}
            for photo in photos:
                if photo not in owner:
                    raise ValueError(photo)
            return [(p, owner[p]) for p in sorted(photos)]
        """,
        # Sorts by stem: a-1.png must come before a.png.
        r"""
        def pair_by_name(photos, masks):
            pairs = [
                (stem + ".png", stem + "_mask.png") for stem in sorted(p[:-4] for p in photos)
            ]
            for photo, mask in pairs:
                if mask not in masks:
                    raise ValueError(photo)
            return pairs
        """,
    ],
    "flip_each": [
        # It flips exactly half.
        r"""
        def flip_each(images):
            out=images.clone()
            i=torch.randperm(len(images))[:len(images)//2]
            out[i]=out[i].flip(-1)
            return out
        """,
    ],
    "KnownClasses": [
        # `targets` keeps the old labels.
        r"""
        class KnownClasses(ImageFolder):
            def __init__(self, root, classes, **options):
                options.setdefault("allow_empty", True)
                super().__init__(root, **options)
                old = self.classes
                for n in old:
                    if not n.startswith(".") and n not in classes: raise ValueError(n)
                self.classes = list(classes)
                self.class_to_idx = {c: i for i, c in enumerate(classes)}
                kept = [(p, old[t]) for p, t in self.samples if old[t] in classes]
                self.samples = [(p, classes.index(name)) for p, name in kept]
        """,
        # Only `transform` is passed on.
        r"""
        class KnownClasses(ImageFolder):
            def __init__(self, root, classes, **options):
                self.known = list(classes)
                super().__init__(root, allow_empty=True, transform=options.get("transform"))
            def find_classes(self, directory):
                for p in Path(directory).iterdir():
                    if p.is_dir() and not p.name.startswith(".") and p.name not in self.known:
                        raise ValueError(f"unknown class {p.name}")
                return self.known, {c: i for i, c in enumerate(self.known)}
        """,
    ],
    "crop_scene": [
        # The last row is never reached.
        r"""
        import random
        def crop_scene(image, mask, boxes, labels, size):
            h, w = mask.shape
            t, l = random.randrange(h - size), random.randrange(w - size)
            image, mask = image[:, t:t+size, l:l+size], mask[t:t+size, l:l+size]
            b = boxes.clone()
            b[:, 2:] += b[:, :2]
            b = (b - torch.tensor([l, t, l, t])).clamp(0, size)
            if random.random() < .5:
                image, mask = image.flip(-1), mask.flip(-1)
                b[:, [0, 2]] = size - b[:, [2, 0]]
            keep = (b[:, 2] > b[:, 0]) & (b[:, 3] > b[:, 1])
            return image, mask, b[keep], labels[keep]
        """,
        # The right part of a wide image is never reached.
        r"""
        import random
        def crop_scene(image, mask, boxes, labels, size):
            h, w = mask.shape
            t, l = random.randint(0, h - size), random.randint(0, h - size)
            image, mask = image[:, t:t+size, l:l+size], mask[t:t+size, l:l+size]
            b = boxes.clone()
            b[:, 2:] += b[:, :2]
            b = (b - torch.tensor([l, t, l, t])).clamp(0, size)
            if random.random() < .5:
                image, mask = image.flip(-1), mask.flip(-1)
                b[:, [0, 2]] = size - b[:, [2, 0]]
            keep = (b[:, 2] > b[:, 0]) & (b[:, 3] > b[:, 1])
            return image, mask, b[keep], labels[keep]
        """,
    ],
}
