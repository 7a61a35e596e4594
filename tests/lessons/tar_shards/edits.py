"""The edits that lesson 10 invites, and the numbers that a learner may change."""

from lesson_files import Edit

SPLIT = "batch_size=None, num_workers=2"
CHUNKS = "lru_size, chunksize = len(shards), 100"
RANKS = "ranks, workers_each = 2, 2"

INVITED = [
    Edit("draw_header(raw[:512])", "draw_header(raw[512:1024])", "not a header", hides="octal"),
    Edit("draw_header(raw[:512])", "draw_header(raw[1536:2048])", r"name +0000\.cls"),
    Edit('"v1.2/0001.jpg"]', '"README"]', r"\('README', ''\)"),
    Edit("mixed = members[:40]", "mixed = members[:2]", "mixed.tar: 1 samples, 1 of them"),
    Edit("buffer_size = 100", "buffer_size = 1", "buffer of 1: 0 of 20", hides="of 100"),
    Edit(
        "two_epochs(wds.WebDataset(urls, shardshuffle=len(urls)))",
        "two_epochs(wds.WebDataset(urls, shardshuffle=len(urls), detshuffle=True))",
        "has a new order",
    ),
    Edit("workers = 2\ncontext", "workers = 1\ncontext", "num_workers=1: the same order"),
    Edit(
        "batch_size=per_shard, num_workers=2",
        "batch_size=per_shard, num_workers=2, persistent_workers=True",
        "no fault found",
        hides="order-repeats-each-epoch",
    ),
    Edit("for i in range(10)]", "for i in range(1)]", "Each later one +none +none"),
    Edit("cache_dir=kept", "lru_size=1", "says 2, and wids reads 2"),
    Edit("shards(workers=2)", "shards(workers=1)", "worker 0", hides="worker 1"),
    Edit(CHUNKS, "lru_size, chunksize = 10, 200", r"=10: 412 openings[\s\S]*of 200: 30 openings"),
    Edit(
        CHUNKS, "lru_size, chunksize = 30, 300", r"of 300: 2[0-4]\d openings[\s\S]*of 300: ", then=1
    ),
    Edit(SPLIT, "batch_size=None, num_workers=4", "worker 3 +0 samples +none"),
    Edit(SPLIT, "batch_size=None, num_workers=0", "main process +60 samples", hides="worker 0"),
    Edit(RANKS, "ranks, workers_each = 2, 0", "rank 0 +80 samples", hides="worker 0"),
    Edit(RANKS, "ranks, workers_each = 7, 2", r"worker 1 +0 samples[\s\S]*6 +84 samples", then=1),
    Edit("objects=1003", "objects=0", "0 objects, and IsTruncated is False\nthe paginator: 0 "),
    Edit("some = members[:80]", "some = members[:4]", "4 loose objects: 5 requests"),
    Edit("bytes=512-1211", "bytes=512-1212", "701 of 10,240 bytes. Equal to 0000.txt: False"),
    Edit("batch_size=30, shuffle=True", "batch_size=50, shuffle=False", r"of 50,[\s\S]*0 of 12"),
    Edit("gzip.compress(raw)", "raw", "samples=2 shards=1"),
]

NUMBERS = {
    "smaller": [
        (r"shapes\(600\)", "shapes(50)"),
        (r"per_shard = 20", "per_shard = 7"),
        (r"photo_shard\(960\)", "photo_shard(24)"),
        (r"workers=2", "workers=0"),
        (r"^workers = 2", "workers = 0"),
        (r"ranks, workers_each = 2, 2", "ranks, workers_each = 1, 1"),
        (r"batch_size=\d+", "batch_size=5"),
        (r"buffer_size = 100", "buffer_size = 3"),
        (r"seed=0", "seed=5"),
        (r"members\[:\d+\]", "members[:6]"),
    ],
    "larger": [
        (r"shapes\(600\)", "shapes(700)"),
        (r"per_shard = 20", "per_shard = 180"),  # WebDataset needs a shard for each of 4 workers
        (r"photo_shard\(960\)", "photo_shard(1000)"),
        (r"num_workers=2", "num_workers=3"),
        (r"^workers = 2", "workers = 4"),
        (r"\(workers=2", "(workers=4"),
        (r"ranks, workers_each = 2, 2", "ranks, workers_each = 3, 4"),
        (r"batch_size=\d+", "batch_size=64"),
        (r"buffer_size = 100", "buffer_size = 5000"),
        (r"seed=0", "seed=12345"),
        (r"\* 100  # 700 bytes", "* 1000"),
    ],
}
