def cutting(
    ids="tokenizer.encode(text).ids + [END]",
    pieces="[ids[i : i + size] for i in range(0, len(ids), size)]",
    options="remove_columns=documents.column_names",
    then="",
):
    return f"""
    def cut_documents(documents, tokenizer, size):
        def cut(texts):
            rows = []
            for text in texts:
                ids = {ids}
                rows += {pieces}
            return {{"input_ids": rows}}
        return documents.map(cut, batched=True, input_columns="text", {options}){then}
    """


def answering(
    row='s["prompt"] + s["answer"] + [END]',
    mask="torch.arange(ids.shape[1]) < ends",
    learnt="mask & (torch.arange(ids.shape[1]) >= starts)",
    labels="labels",
    filler="END",
):
    return f"""
    def collate_answers(samples):
        rows = [torch.tensor({row}) for s in samples]
        ids = pad_sequence(rows, batch_first=True, padding_value={filler})
        starts = torch.tensor([[len(s["prompt"])] for s in samples])
        ends = torch.tensor([[len(row)] for row in rows])
        mask = {mask}
        labels = torch.where({learnt}, ids, -100)
        return {{"input_ids": ids, "attention_mask": mask.long(), "labels": {labels}}}
    """


def packing(
    places="range(len(ids))",
    labels="[-100] + ids[1:]",
    tensor="torch.tensor([values])",
):
    return f"""
    def pack_batch(samples):
        batch = {{"input_ids": [], "position_ids": [], "labels": []}}
        for sample in samples:
            ids = sample["input_ids"]
            batch["position_ids"] += {places}
            batch["input_ids"] += ids
            batch["labels"] += {labels}
        return {{name: {tensor} for name, values in batch.items()}}
    """


def streaming(*steps):
    body = "\n        ".join(steps)
    return f"""
    def epoch_stream(files, rank, world_size, seed, epoch):
        stream = stream_of(files)
        {body}
        return stream
    """


SPLIT = "stream = split_dataset_by_node(stream, rank, world_size)"
SHUFFLE = "stream = stream.shuffle(seed={}, buffer_size=50)".format
SET_EPOCH = "stream.set_epoch(epoch)"


def pipeline(
    files='folder.rglob("*.jsonl")',
    lines="path.read_bytes().splitlines()",
    texts="[text for text in texts if text.strip()]",
    ids="tokenizer.encode(text).ids + [END]",
    starts="range(0, len(ids), size)",
    batch='(batch := pad(samples)) | {"labels": by_mask(batch)}',
    options="batch_size, shuffle=True",
):
    return f"""
    import json
    def packed(samples, border=-100):
        rows = [sample["input_ids"] for sample in samples]
        return {{
            "input_ids": torch.tensor([sum(rows, [])]),
            "position_ids": torch.tensor([[i for row in rows for i in range(len(row))]]),
            "labels": torch.tensor([sum(([border or row[0], *row[1:]] for row in rows), [])]),
        }}
    def text_loader(folder, tokenizer, size, batch_size):
        texts = [json.loads(line)["text"] for path in sorted({files}) for line in {lines}]
        pieces = []
        for text in {texts}:
            ids = {ids}
            pieces += [{{"input_ids": ids[i : i + size]}} for i in {starts}]
        def collate(samples):
            return {batch}
        return DataLoader(pieces, {options}, collate_fn=collate)
    """


def labelled(labels):
    return pipeline(batch=f'(batch := pad(samples)) | {{"labels": {labels}}}')


WRONG = {
    "cut_documents": [
        (cutting(pieces="[ids[:size]]"), "lost its later tokens"),
        (cutting(ids="tokenizer.encode(text).ids"), "No piece has `END`"),
        (cutting(ids='tokenize({"text": [text]})["input_ids"][0]'), "the `tokenizer` argument"),
        (cutting(pieces="[ids[i : i + size] for i in range(0, len(ids) + 1, size)]"), "are empty"),
        (cutting(pieces="[ids[i : i + size] for i in range(0, len(ids) - 1, size)]"), "lost their"),
        (cutting(pieces="[ids]"), "`max_length` is 16"),
        (
            cutting(
                "tokenizer.encode(text).ids",
                "[ids[i : i + size - 1] + [END] for i in range(0, len(ids), size - 1)]",
            ),
            "not after each piece",
        ),
        (cutting(options=""), "Keep only the ids"),
        (cutting(options='remove_columns=["text", "id"]'), "Keep only the ids"),
        (cutting(then=".shuffle(seed=0)"), "another order"),
        (cutting(options="remove_columns=documents.column_names, keep_in_memory=True"), "memory"),
        (cutting(options="", then='.select_columns("input_ids")'), "removes the old columns"),
    ],
    "collate_answers": [
        (answering(learnt="mask"), "learn to write questions"),
        (answering(learnt="(ids != END) & (torch.arange(ids.shape[1]) >= starts)"), "never stop"),
        (answering(learnt="torch.arange(ids.shape[1]) >= starts"), "learn to write padding"),
        (answering(mask="ids != END"), "a real `END` are not padding"),
        (answering(labels="labels.roll(-1, 1)"), "shifted"),
        (answering(labels="labels.int()"), "int64"),
        (answering(labels="ids.masked_fill_(labels == -100, -100)"), "from a copy"),
        (answering(filler="0"), "Pad with `END`"),
        (answering(row='s["prompt"] + s["answer"].__iadd__([END])'), "changed the samples"),
    ],
    "pack_batch": [
        (packing(labels="ids"), "from the one before it"),
        (packing(labels="ids[1:] + [-100]"), "shifted"),
        (packing(labels="ids[:-1] + [-100]"), "`END` keeps its label"),
        (packing(places='[len(batch["input_ids"]) + i for i in range(len(ids))]'), "Count from 0"),
        (packing(tensor="torch.tensor(values)"), "two dimensions"),
        (
            """
            def pack_batch(samples):
                ids, places = [t for sample in samples for t in sample["input_ids"]], [0]
                for token in ids[:-1]:
                    places.append(0 if token == END else places[-1] + 1)
                ids, places = torch.tensor([ids]), torch.tensor([places])
                labels = ids.masked_fill(places == 0, -100)
                return {"input_ids": ids, "position_ids": places, "labels": labels}
            """,
            "not every piece ends with `END`",
        ),
    ],
    "epoch_stream": [
        (streaming(SHUFFLE("seed + rank"), SPLIT, SET_EPOCH), "the same seed"),
        (streaming(SHUFFLE("seed"), SET_EPOCH), "Split the stream by rank"),
        (streaming(SHUFFLE("seed"), SET_EPOCH, SPLIT), "Call `set_epoch` last"),
        (streaming(SHUFFLE("seed + epoch"), SPLIT), "`seed + epoch` shares them"),
        (streaming(SHUFFLE("0"), SPLIT, SET_EPOCH), "Use `seed`"),
        (streaming(SPLIT, SET_EPOCH), "stored order"),
        (
            streaming("stream = stream_of(files[rank::world_size])", SHUFFLE("seed"), SET_EPOCH),
            "fewer files than ranks",
        ),
    ],
    "text_loader": [
        (labelled("by_value(batch)"), "`END` a chance of 0%"),
        (labelled('batch["input_ids"]'), "Padding has labels"),
        (labelled("by_mask(batch).roll(-1, 1)"), "shifted"),
        (pipeline(batch="packed(samples, border=None)"), "across the border"),
        (pipeline(files='folder.glob("*.jsonl")'), "subfolder"),
        (pipeline(files='folder.rglob("*.*")'), "Read only the `.jsonl` files"),
        (pipeline(lines='path.read_text(encoding="utf-8").splitlines()'), "`splitlines()`"),
        (pipeline(files='folder.rglob("*.json*")'), "KeyError"),
        (pipeline(texts="filter(None, texts)"), "A blank text"),
        (pipeline(texts="set(filter(str.strip, texts))"), "the same text"),
        (pipeline(ids="tokenizer.encode(text).ids"), "No piece has a real `END`"),
        (pipeline(starts="[0]"), "lost its later tokens"),
        (pipeline(options="batch_size"), "same order"),
        (pipeline(options="batch_size, shuffle=True, drop_last=True"), "shorter batch"),
        (pipeline(options="4, shuffle=True"), "Only one batch may be smaller"),
    ],
}
RIGHT = {
    "cut_documents": [
        cutting(),
        cutting(pieces="list(torch.tensor(ids).split(size))", then='.with_format("torch")'),
        """
        def cut_documents(documents, tokenizer, max_length):
            whole = documents.map(lambda row: {"ids": tokenizer.encode(row["text"]).ids + [END]})
            def cut(batch):
                cuts = (torch.utils.data.BatchSampler(i, max_length, False) for i in batch["ids"])
                return {"input_ids": [piece for pieces in cuts for piece in pieces]}
            return whole.map(cut, batched=True, batch_size=7, remove_columns=whole.column_names)
        """,
    ],
    "collate_answers": [
        answering(),
        """
        def collate_answers(samples):
            width = max(len(s["prompt"]) + len(s["answer"]) for s in samples) + 1
            batch = defaultdict(list)
            for s in samples:
                row = [*s["prompt"], *s["answer"], END]
                free = width - len(row)
                batch["input_ids"].append(row + [END] * free)
                batch["attention_mask"].append([1] * len(row) + [0] * free)
                start = len(s["prompt"])
                batch["labels"].append([-100] * start + row[start:] + [-100] * free)
            return {name: torch.tensor(rows) for name, rows in batch.items()}
        """,
        """
        from collections import UserDict
        def collate_answers(samples):
            pairs = [(s["prompt"], s["answer"] + [END]) for s in samples]
            batch = UserDict(pad([{"input_ids": prompt + reply} for prompt, reply in pairs]))
            labels = [torch.tensor([-100] * len(prompt) + reply) for prompt, reply in pairs]
            batch["labels"] = pad_sequence(labels, True, -100)
            return batch
        """,
    ],
    "pack_batch": [
        packing(),
        packing(tensor='torch.from_numpy(__import__("numpy").array([values], "int64"))'),
        """
        def pack_batch(samples):
            batch = pad(samples)
            real = batch["attention_mask"].bool()
            labels = by_mask(batch)
            labels[:, 0] = -100
            fields = {"input_ids": batch["input_ids"], "position_ids": real.cumsum(1) - 1}
            return {name: x[real][None] for name, x in (fields | {"labels": labels}).items()}
        """,
    ],
    "epoch_stream": [
        streaming(SPLIT, SHUFFLE("seed"), SET_EPOCH),
        streaming(SHUFFLE("1000 * seed + epoch"), SPLIT),
        streaming(
            'stream = stream.filter(lambda row: row["id"] % world_size == rank)',
            SHUFFLE("[seed, epoch, rank]"),
        ),
    ],
    "text_loader": [
        pipeline(),
        pipeline(batch="packed(samples)"),
        """
        def text_loader(folder, tokenizer, max_length, batch_size):
            files = [str(path) for path in folder.glob("**/*.jsonl")]
            found = load_dataset("json", data_files=files)["train"]
            found = found.filter(lambda row: row["text"].strip() != "")
            whole = (torch.tensor(tokenizer.encode(row["text"]).ids + [END]) for row in found)
            pieces = [{"input_ids": p.tolist()} for ids in whole for p in ids.split(max_length)]
            class Buckets:
                def __iter__(self):
                    order = random.sample(range(len(pieces)), len(pieces))
                    order.sort(key=lambda i: len(pieces[i]["input_ids"]))
                    batches = list(torch.utils.data.BatchSampler(order, batch_size, False))
                    return iter(random.sample(batches, len(batches)))
            def collate(samples):
                batch = pad(samples)
                places = (batch["attention_mask"].cumsum(1) - 1) * batch["attention_mask"]
                labels = batch["input_ids"].masked_fill(places == 0, -100)
                return batch | {"labels": labels, "position_ids": places}
            return DataLoader(pieces, batch_sampler=Buckets(), collate_fn=collate)
        """,
    ],
}
EQUIVALENT = {}
