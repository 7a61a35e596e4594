"""What is known of a loader's sampler."""

from dataclasses import dataclass

from loaderlab.inspecting.values import Key


@dataclass(frozen=True)
class Order:
    """One epoch of the sampler."""

    keys: tuple[Key, ...]
    batch_sizes: tuple[int, ...]
    complete: bool
    promised: tuple[int, ...]  # len(loader), before and after
    left_behind: str  # a variable that still held unserved keys when the sampler stopped


@dataclass(frozen=True)
class SamplerFacts:
    path: str
    shuffler: str  # path of the sampler that shuffles, if one does
    can_set_epoch: str  # path of a sampler that has ``set_epoch``
    custom: bool  # the user's own code decides which keys are served
    own_batches: bool  # and how they are grouped
    informed: bool = False  # it holds a table, such as labels, that may guide its choice
    chosen: bool = False  # its indices, a switch or a limit explain the samples that it leaves out
    idle_switch: bool = False  # one that is on, and may have done its work when it was made
    off_switch: bool = False  # one that is off, and brings those samples back when it is on
    sorted_by_table: bool = False
    built_for: int | None = None  # the length of another dataset that it was given


@dataclass(frozen=True)
class Ranks:
    path: str
    ranks: int
    served: int
    repeated: tuple[Key, ...]
    ignores_rank: bool = False
    inferred: bool = False  # it is no ``DistributedSampler``, so its numbers may mean other things
