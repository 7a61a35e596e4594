"""Lesson 17's batches, and what it says about borders, with a real model of ``transformers``."""

import json
import re
from pathlib import Path

import pytest
import torch
from torch.nn.functional import cross_entropy
from transformers import DataCollatorWithFlattening, LlamaConfig, LlamaForCausalLM

LESSON = Path(__file__).parents[2] / "notebooks/17_real_text.ipynb"
SAMPLES = [{"input_ids": [5, 6, 1]}, {"input_ids": [7, 8, 9, 1]}]


@pytest.fixture
def packed():
    """The batch that the printed solution makes."""
    text = "\n".join("".join(cell["source"]) for cell in json.loads(LESSON.read_bytes())["cells"])
    [solution] = re.findall(r"```python\n(def pack_batch.*?)```", text, re.S)
    exec(solution, names := {"torch": torch})
    return names["pack_batch"](SAMPLES)


@pytest.fixture
def model():
    torch.manual_seed(0)
    sizes = {"vocab_size": 10, "hidden_size": 16, "intermediate_size": 16}
    config = LlamaConfig(num_hidden_layers=1, num_attention_heads=2, initializer_range=0.5, **sizes)
    return LlamaForCausalLM(config)


def test_the_packed_batch_is_that_of_the_librarys_own_collator(packed):
    torch.testing.assert_close(packed, dict(DataCollatorWithFlattening()(SAMPLES)))


@pytest.mark.parametrize(
    ("options", "kept_apart"),
    [
        ({"use_cache": False}, True),
        ({}, False),
        ({"use_cache": False, "attention_mask": torch.ones(1, 7, dtype=torch.int64)}, False),
    ],
)
def test_when_the_model_keeps_documents_apart(packed, model, options, kept_apart):
    alone = model(torch.tensor([SAMPLES[1]["input_ids"]])).logits
    assert torch.allclose(model(**packed, **options).logits[:, 3:], alone, atol=1e-4) == kept_apart


def test_the_model_shifts_the_labels_itself(packed, model):
    result = model(**packed, use_cache=False)
    shifted = cross_entropy(result.logits[0, :-1], packed["labels"][0, 1:])
    torch.testing.assert_close(result.loss, shifted)
