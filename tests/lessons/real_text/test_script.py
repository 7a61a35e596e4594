"""The lesson's script to copy, taken from the notebook, against plain references."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from lesson_files import ROOT
from torch.nn.functional import cross_entropy

from loaderlab.course import authoring
from loaderlab.lessons.real_text import python_docs
from loaderlab.lessons.real_text.corpus import documents
from loaderlab.lessons.real_text.tokens import END, cut, tokenizer_for

ROWS = [*documents()[::6], {"id": -1, "topic": "blank", "text": " "}]


def write_script(folder, workers=0):
    cells = authoring.read(ROOT / "notebooks/17_real_text.ipynb").cells
    [source] = [c.source.removeprefix("%%importable\n") for c in cells if "def main(" in c.source]
    assert source.count("128, 8, 0") == 1
    source = source.replace("128, 8, 0", f"128, 8, {workers}")
    (folder / "train.py").write_text(source, encoding="utf-8")
    return folder / "train.py"


def write_tokenizer(folder, end="<end>", **settings):
    from tokenizers import Tokenizer, models, pre_tokenizers

    vocabulary = tokenizer_for([row["text"] for row in documents()]).get_vocab()
    vocabulary[end] = vocabulary.pop("<end>")
    spec = Tokenizer(models.WordPiece(vocabulary, unk_token="<unk>"))
    spec.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    path = folder / "tokenizer.json"
    path.write_text(json.dumps(json.loads(spec.to_str()) | settings), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    return runpy.run_path(str(write_script(tmp_path_factory.mktemp("script"))))


@pytest.fixture
def tokenizer(script, tmp_path):
    """Its file asks for truncation, as some real ones do."""
    truncation = {"direction": "Right", "max_length": 9, "strategy": "LongestFirst", "stride": 0}
    return script["load_tokenizer"](write_tokenizer(tmp_path, truncation=truncation))


def loader_of(script, tokenizer, training, rows=ROWS):
    return script["make_loader"](script["Dataset"].from_list(rows), tokenizer, training)


def pieces_of(batch):
    """Those with something to learn. A pad token looks like a piece of one token."""
    ids, positions = (batch[name].flatten() for name in ("input_ids", "position_ids"))
    pieces = ids.tensor_split((positions == 0).nonzero().flatten())
    return [piece.tolist() for piece in pieces if len(piece) > 1]


@pytest.mark.parametrize("training", [True, False])
def test_each_part_serves_every_piece_of_its_own_topics_once(script, tokenizer, training):
    plain = tokenizer_for([row["text"] for row in documents()])
    texts = [row["text"] for row in ROWS if script["is_held_out"](row["topic"]) != training]
    whole = [plain.encode(text).ids + [END] for text in texts]
    batches = list(loader_of(script, tokenizer, training))
    served = [piece for batch in batches for piece in pieces_of(batch)]
    assert texts and sorted(served) == sorted(p for p in cut(whole, 128) if len(p) > 1)
    assert {batch["input_ids"].shape[1] for batch in batches} == {128}


@pytest.mark.parametrize("training", [True, False])
def test_a_packed_batch_has_the_loss_of_its_pieces_alone(script, tokenizer, training):
    """In evaluation, torch's layer takes another path through its code."""
    torch.manual_seed(0)
    model = script["LanguageModel"](tokenizer.get_vocab_size()).train(training)
    batch = next(iter(loader_of(script, tokenizer, True)))
    pieces = list(map(torch.tensor, pieces_of(batch)))
    with torch.set_grad_enabled(training):
        loss, count = script["loss_and_count"](model, batch, "cpu")
    # Without its last token, so that a model that could look ahead would give another loss.
    alone = sum(
        cross_entropy(model(p[None, :-1], torch.arange(len(p) - 1)[None])[0], p[1:]) * (len(p) - 1)
        for p in pieces
    )
    assert len(pieces) > len(batch["input_ids"]) and count == sum(len(p) - 1 for p in pieces)
    torch.testing.assert_close(loss, alone, rtol=1e-5, atol=0)


def test_it_names_a_missing_end_token_and_too_few_groups(script, tokenizer, tmp_path):
    with pytest.raises(ValueError, match="Set END_TOKEN"):
        script["load_tokenizer"](write_tokenizer(tmp_path, end="</s>"))
    with pytest.raises(ValueError, match="too few different values"):
        loader_of(script, tokenizer, False, ROWS[:1])


@pytest.mark.launches
@pytest.mark.parametrize(("workers", "method"), [(0, None), (2, None), (1, "spawn")])
def test_it_learns_and_watch_finds_no_fault_and_no_risk(tmp_path, workers, method):
    path = write_script(tmp_path, workers)
    if method:
        choice = f"    torch.multiprocessing.set_start_method({method!r}, force=True)\n    main("
        source = path.read_text(encoding="utf-8").replace("    main(", choice)
        path.write_text(source, encoding="utf-8")
    watch = [sys.executable, "-m", "loaderlab", "watch", "--strict", "--json", "report.json"]
    job = subprocess.run(
        [*watch, path, Path(python_docs()[0]).parent, write_tokenizer(tmp_path)],
        cwd=tmp_path,
        env=os.environ | {"HF_DATASETS_CACHE": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "1"},
        capture_output=True,
        encoding="utf-8",
        timeout=600,
    )
    assert job.returncode == 0, job.stdout + job.stderr
    watched = json.loads((tmp_path / "report.json").read_bytes())
    assert [f for f in watched["report"]["findings"] if f["level"] != "note"] == []
    assert [loader["role"] for loader in watched["loaders"]] == ["training", "validation"]
    first, second = (float(line.split()[4]) for line in job.stdout.splitlines()[:2])
    assert second < first
