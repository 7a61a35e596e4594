"""Read, restore and nudge the state of random number generators, whichever library made them.

Equal outputs prove little, so the probes compare states: two reads that start from one state
draw the same numbers, whatever they go on to do with them.
"""

import pickle
import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from xxhash import xxh3_64_intdigest

from loaderlab.inspecting.reach import walk
from loaderlab.objects import attributes, class_attribute, is_a

_KINDS = (random.Random, np.random.Generator, np.random.RandomState, torch.Generator)
GLOBALS = "torch's global generator", "NumPy's global generator", "the random module's generator"
MADE = "a generator made in "  # begins the name of one that no attribute leads to
TWISTS = 64  # of the Mersenne Twister, which are searched at a time
FAR = 420  # such searches take 60 ms, and cover the noise for a batch of 32 photos


def is_generator(thing: Any) -> bool:
    return is_a(thing, _KINDS) and not is_a(thing, random.SystemRandom)


def is_path(name: str) -> bool:
    """Whether a generator is named by the attributes that lead to it."""
    return name not in GLOBALS and not name.startswith(MADE)


def kind(generator: Any) -> str:
    return "torch" if is_a(generator, torch.Generator) else type(generator).__name__


def find(roots: Mapping[str, Any]) -> dict[str, Any]:
    """The three global generators, and all that ``roots`` can reach, by name."""
    ones = torch.default_generator, vars(np.random.mtrand)["_rand"], vars(random)["_inst"]
    found = dict(zip(GLOBALS, ones, strict=True))
    known = {id(generator) for generator in found.values()}
    return found | {p: t for p, t in walk(roots) if is_generator(t) and id(t) not in known}


def save(generator: Any) -> Any:
    """Through the library's own class: a subclass may override anything."""
    if is_a(generator, np.random.Generator):
        return _bits(generator).state
    if is_a(generator, np.random.RandomState):
        return np.random.RandomState.get_state(generator, legacy=False)
    if is_a(generator, random.Random):
        words = super(random.Random, generator).getstate()
        return random.Random.VERSION, words, attributes(generator).get("gauss_next")
    return torch.Generator.get_state(generator)


def _twin(generator: Any) -> torch.Generator:
    return torch.Generator(class_attribute(torch.Generator, "device").__get__(generator))


def _bits(generator: Any) -> Any:
    return class_attribute(np.random.Generator, "bit_generator").__get__(generator)


def restore(generator: Any, state: Any) -> None:
    if is_a(generator, np.random.Generator):
        generator.bit_generator.state = state
    elif is_a(generator, random.Random):
        random.Random.setstate(generator, state)
    else:
        generator.set_state(state)


def mark(generator: Any) -> int:
    """A fingerprint of the state.

    >>> mark(random.Random(1)) == mark(random.Random(1)) != mark(random.Random(2))
    True
    """
    return mark_of(save(generator))


def mark_of(state: Any) -> int:
    if type(state) is tuple:
        return hash(state[1])
    return xxh3_64_intdigest(pickle.dumps(state) if type(state) is dict else state.numpy())


def nudge(generator: Any) -> None:
    """Move on by a few draws."""
    for _ in range(7):
        if is_a(generator, torch.Generator):
            torch.rand((), generator=generator, device=generator.device)
        else:
            generator.random()


def continues(generator: Any, earlier: Any, searches: int = 1) -> bool:
    """Whether it came from the ``earlier`` state by drawing, and was not seeded on the way.

    >>> generator = random.Random(0)
    >>> earlier, _ = save(generator), generator.random()
    >>> continues(generator, earlier), generator.seed(1), continues(generator, earlier)
    (True, None, False)
    """
    if is_a(generator, torch.Generator):
        twin = _twin(generator).set_state(earlier)
        return bool(twin.initial_seed() == torch.Generator.initial_seed(generator))
    now = save(generator)
    if is_a(generator, random.Random):
        return _twists_into(earlier[1][:-1], now[1][:-1], searches)
    if now["bit_generator"] == "MT19937":
        return _twists_into(earlier["state"]["key"], now["state"]["key"], searches)
    fixed = [name for name in ("inc", "key") if name in now["state"]]  # only seeding sets these
    return bool(fixed) and np.array_equal(earlier["state"][fixed[0]], now["state"][fixed[0]])


def _twists_into(words: Any, later: Any, searches: int) -> bool:
    """The Mersenne Twister renews its 624 words once in every 624 draws."""
    if np.array_equal(words[:4], later[:4]):
        return True
    bits: Any = np.random.MT19937(0)
    bits.state = {"bit_generator": "MT19937", "state": {"key": later, "pos": 0}}
    start = bits.random_raw(4)
    bits.state = {"bit_generator": "MT19937", "state": {"key": words, "pos": 624}}
    blocks = (bits.random_raw((TWISTS, 624)) for _ in range(searches))
    return any((block[:, :4] == start).all(1).any() for block in blocks)


def is_unused(generator: Any) -> bool:
    """Whether nothing has been drawn since it was seeded.

    >>> generator = np.random.default_rng(0)
    >>> is_unused(generator), generator.random() < 1, is_unused(generator)
    (True, True, False)
    """
    if is_a(generator, random.Random):
        words = save(generator)[1]
        return bool(words[-1] == 624 and words[0] == 2**31)
    if is_a(generator, np.random.RandomState):
        state = save(generator)["state"]
        if "key" not in state:
            return False
        seed, following = (int(word) for word in state["key"][:2])
        from_number = following == (1812433253 * (seed ^ seed >> 30) + 1) % 2**32
        return state["pos"] >= 623 and (from_number or seed == 2**31)  # as seeding leaves it
    return first_mark(generator) == mark(generator)


def first_mark(generator: Any) -> int | None:
    """Of the state that its seed gave it. The older kinds of generator forget their seed.

    >>> generator = np.random.default_rng(0)
    >>> generator.random() < 1, first_mark(generator) == mark(np.random.default_rng(0))
    (True, True)
    """
    if is_a(generator, torch.Generator):
        return mark(_twin(generator).manual_seed(torch.Generator.initial_seed(generator)))
    if is_a(generator, np.random.Generator) and (bits := _bits(generator)).seed_seq is not None:
        first = mark_of(state := type(bits)(bits.seed_seq).state)
        return first if first == mark(generator) or continues(generator, state) else None
    return None


def seed(generator: Any, number: int) -> None:
    if is_a(generator, np.random.Generator):
        generator.bit_generator.state = type(generator.bit_generator)(number).state
    elif is_a(generator, torch.Generator):
        generator.manual_seed(number)
    else:
        generator.seed(number)


@contextmanager
def kept() -> Iterator[None]:
    """Put the global generators back afterwards."""
    states = [(generator, save(generator)) for generator in find({}).values()]
    try:
        yield
    finally:
        for generator, state in states:
            restore(generator, state)
