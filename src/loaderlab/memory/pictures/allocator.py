"""pymalloc at three scales: all size classes, the pools of arenas, the blocks of one pool."""

from loaderlab import draw
from loaderlab.memory.allocator import SizeClass, SizeClasses
from loaderlab.memory.pools import Arena, ArenaMap, Pool, PoolBlocks
from loaderlab.memory.records import pictured

_MAX_ARENAS = 10
_TOWER = 110  # pixels
_WHY_NO_POOL = "Pools hold no object of over 512 bytes, and none that is built into Python."
_YOURS = f"background-color:{draw.BLUE.css(0.85)}"
_USED = f"background-color:{draw.GREY.css(0.45)}"
_BLOCKS = {
    "yours": ("#", _YOURS, "yours"),
    "used": ("o", _USED, "used by something else"),
    "freed": ("_", f"border:2px solid {draw.ORANGE.css()}", "freed, and will be used first"),
    "untouched": (".", f"border:1px dashed {draw.GREY.css()}", "not used yet"),
}


@pictured.register
def draw_size_classes(found: SizeClasses) -> draw.Picture:
    most = max(size_class.pools for size_class in found.classes)
    rows = [
        (f"{c.block_size} B", f"{c.pools:,}", f"{c.used:,}", f"{c.free:,}") for c in found.classes
    ]
    towers = draw.element(
        *(_tower(size_class, most) for size_class in found.classes),
        style="display:flex;flex-wrap:wrap;align-items:flex-end;gap:8px 2px",
        text=draw.table(rows, header=("block", "pools", "used blocks", "free blocks")).text,
    )
    return draw.picture(
        f"Pools in each of pymalloc's {len(found.classes)} size classes",
        towers,
        note=f"Below each bar, the size of a block in bytes; above it, the number of pools. "
        f"A pool is {draw.size(found.pool_size)}. This process has "
        f"{draw.count(found.arenas, 'arena')} of {draw.size(found.arena_size)}.",
    )


def _tower(size_class: SizeClass, most: int) -> draw.Piece:
    height = max(round(_TOWER * size_class.pools / most), 1)
    return draw.element(
        draw.element(str(size_class.pools), style="opacity:0.75"),
        draw.element(style=f"height:{height}px;{_YOURS}"),
        draw.element(str(size_class.block_size)),
        style="width:25px;text-align:center;font-size:10px",
        hover=f"{size_class.used:,} blocks in use, {size_class.free:,} free",
    )


@pictured.register
def draw_arena_map(found: ArenaMap) -> draw.Picture:
    pools = [pool for arena in found.arenas for pool in arena.pools if pool.yours]
    inside = sum(pool.yours for pool in pools)
    nbytes = sum(pool.yours * pool.block_size for pool in pools)
    fullest = sorted(found.arenas, key=lambda arena: -arena.yours)[:_MAX_ARENAS]
    shown = sorted(fullest, key=lambda arena: arena.number)
    rows = [(f"arena {a.number}", _strip(a), f"{a.yours:,} yours") for a in shown]
    # The labels go above the strip, so that it has the whole width of a narrow screen.
    strips = (
        draw.stack(draw.muted(f"{name}: {yours}"), strip, gap=0) for name, strip, yours in rows
    )
    notes = [
        f"A row is an arena of {draw.size(found.arena_size)}, and a cell is a pool of "
        f"{draw.size(found.pool_size)}, filled to show how much of it is in use. "
        "Pools with a blue edge hold objects of yours. Grey ones hold only other objects, and "
        "dotted ones are empty."
    ]
    if len(shown) < len(found.arenas):
        notes.append(f"{len(shown)} of the {len(found.arenas):,} arenas are drawn, the fullest.")
    if found.outside:
        notes.append(f"In no pool: {draw.count(found.outside, 'object')}. {_WHY_NO_POOL}")
    return draw.picture(
        f"{draw.count(inside, 'object')} in {draw.size(nbytes)} of blocks, over "
        f"{draw.count(len(pools), 'pool')} and {draw.count(len(found.arenas), 'arena')}",
        draw.element(*strips, text=draw.table(rows).text),
        note=" ".join(notes),
    )


def _strip(arena: Arena) -> draw.Piece:
    return draw.element(*map(_cell, arena.pools), style="display:flex;gap:1px")


def _cell(pool: Pool) -> draw.Piece:
    """The fill is a bottom border: one element a pool keeps the notebook small."""
    if not pool.used:
        look = f"width:8px;height:18px;border:1px dotted {draw.GREY.css(0.6)}"
        return draw.element(style=look, text=".")
    level = max(round(19 * pool.used / pool.capacity), 2)
    edge, fill = (draw.BLUE.css(), draw.BLUE.css(0.7)) if pool.yours else (draw.GREY.css(0.4),) * 2
    return draw.element(
        style=f"width:8px;height:{19 - level}px;border:1px solid {edge};"
        f"border-bottom:{level}px solid {fill}",
        hover=f"{pool.block_size} B: {pool.used} of {pool.capacity} used, {pool.yours} yours",
        text=("#" if 2 * pool.used > pool.capacity else "_") if pool.yours else "o",
    )


@pictured.register
def draw_pool_blocks(found: PoolBlocks) -> draw.Picture:
    if not found.blocks:
        return draw.notice(f"{found.label} lies in no pool. {_WHY_NO_POOL}")
    side = 22 if len(found.blocks) < 128 else 11

    def block(state: str, side: int) -> draw.Piece:
        letter, look, _ = _BLOCKS[state]
        style = f"width:{side}px;height:{side}px;box-sizing:border-box;{look}"
        return draw.element(style=style, text=letter)

    legend = [
        draw.row(block(state, 13), draw.muted(f"{words}: {found.blocks.count(state)}"), gap=5)
        for state, (_, _, words) in _BLOCKS.items()
        if state in found.blocks
    ]
    return draw.picture(
        f"One pool of {draw.size(found.pool_size)}: "
        f"{len(found.blocks):,} blocks of {found.block_size} bytes",
        draw.element(
            *(block(state, side) for state in found.blocks),
            style="display:flex;flex-wrap:wrap;gap:2px",
        ),
        draw.row(*legend, gap=16),
    )
