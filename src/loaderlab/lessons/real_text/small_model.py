"""Train a very small language model on some batches, and see what it has learnt."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch.nn.functional import cross_entropy

from loaderlab.lessons.real_text.tokens import END, IGNORE

WIDTH, EPOCHS, LEARNING_RATE = 32, 3, 2.0
Rows = list[list[int]]


class Score(NamedTuple):
    loss: float  # on texts that it has not seen
    ends: float  # the chance that it gives to END, where such a text ends


def train_and_score(batches: Sequence[tuple[Rows, Rows]], unseen: Rows, vocabulary: int) -> Score:
    """``batches`` holds pairs of ``input_ids`` and ``labels``. The model shifts the labels."""
    generator = torch.Generator().manual_seed(0)
    embedding = torch.randn(vocabulary, WIDTH, generator=generator).requires_grad_()
    head = torch.zeros(WIDTH, vocabulary, requires_grad=True)
    pairs = [(torch.tensor(ids)[:, :-1], torch.tensor(labels)[:, 1:]) for ids, labels in batches]
    for step, (inputs, labels) in enumerate(pairs * EPOCHS):
        # The rate falls to 0, so that the last batch does not decide the result.
        rate = LEARNING_RATE * (1 - step / (len(pairs) * EPOCHS))
        if (counted := labels != IGNORE).any():
            with torch.enable_grad():
                loss = cross_entropy(embedding[inputs[counted]] @ head, labels[counted])
            # By hand, because the first use of torch.optim imports for some seconds.
            gradients = torch.autograd.grad(loss, (embedding, head))
            for weights, gradient in zip((embedding, head), gradients, strict=True):
                weights.detach().sub_(rate * gradient)
    inputs = torch.tensor([token for ids in unseen for token in ids])
    labels = torch.tensor([token for ids in unseen for token in (*ids[1:], END)])
    scores = (embedding[inputs] @ head).detach()
    ends = scores[labels == END].softmax(dim=1)[:, END].mean()
    return Score(float(cross_entropy(scores, labels)), float(ends))
