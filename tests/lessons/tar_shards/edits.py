"""The edits that lesson 10 invites, and the numbers that a learner may change."""

from lesson_files import Edit

STREAM = "loader = DataLoader(stream, batch_size=per_shard, num_workers=2)"

INVITED = [
    Edit("header = raw[:512]", "header = raw[1536:2048]", r"0000\.can\.json has the size .* = 13"),
    Edit('"v1.2/0001.jpg"]', '"README"]', r"\('README', ''\)"),
    Edit("for name in names))", "for name in sorted(names)))", r"0 \['cls', 'jpg'\]\n1 \['cls'"),
    Edit("Slider(100,", "Slider(400,", "buffer of 400: 20 of 20"),
    Edit("Slider(100,", "Slider(360,", "buffer of 360: ", hides="20 of 20"),
    Edit("len(urls)), batch", "len(urls), detshuffle=True), batch", "twice: False"),
    Edit("ranks = 2", "ranks = 7", r"rank 6 reads the shards \[6\]"),
    Edit(STREAM, STREAM.replace("=2", "=0"), "600 samples, 600 different, in 30 requests"),
    Edit("bytes=2048-2060", "bytes=2048-2061", r"12}\\x00"),
    Edit("chunksize=100", "chunksize=200", "ChunkedSampler: 600 reads, 30 openings"),
    Edit("chunksize=100", "chunksize=300", r"ChunkedSampler: 600 reads, 2[0-4]\d openings"),
    Edit("batch_size=30, shuffle=True", "batch_size=30, shuffle=False", "access: 0 of 20"),
    Edit("gzip.compress(raw)", "raw", "samples=2 shards=1"),
]

NUMBERS = {
    "smaller": [
        (r"per_shard = 20", "per_shard = 2"),
        (r"photo_shard\(150\)", "photo_shard(3)"),
        (r"photo_shard\(960\)", "photo_shard(50)"),
        (r"num_workers=2", "num_workers=0"),
        (r"ranks = 2", "ranks = 1"),
        (r"batch_size=\d+", "batch_size=5"),
        (r"shuffle\(100", "shuffle(3"),
        (r"seed=0", "seed=5"),
    ],
    "larger": [
        (r"sorted_shards\(30", "sorted_shards(35"),
        (r"photo_shard\(960\)", "photo_shard(1000)"),
        (r"num_workers=2", "num_workers=3"),
        (r"ranks = 2", "ranks = 9"),
        (r"batch_size=\d+", "batch_size=64"),
        (r"shuffle\(100", "shuffle(5000"),
        (r"seed=0", "seed=12345"),
        (r'0 " \* 100', '0 " * 1000'),
    ],
}
