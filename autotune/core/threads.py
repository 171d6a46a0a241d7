"""The part of a search space that shares work among threads."""

from collections.abc import Sequence

from autotune.core.c_types import SIZE, CType, Enum
from autotune.core.machine import Target
from autotune.core.space import Group, Variant

THREAD_KNOBS: dict[str, CType] = {
    "threads": SIZE,  # the most to use, or 0 for all
    "chunks": SIZE,  # tasks for each thread
    "split": Enum("enum split", ("auto", "rows", "columns", "both"), "SPLIT"),
}

# Several tasks for each thread let a fast thread take over from a slow one, but each costs a little.
_CHUNKS = (1, 4)


def thread_group(target: Target, splits: Sequence[str] = ()) -> Group:
    if target.threads == 1:
        return [{}]
    counts = {min(2**power, target.threads) for power in range(1, target.threads.bit_length() + 1)}
    ways: list[Variant] = [{"split": split} for split in splits] or [{}]
    return [
        {"threads": 1},
        *(
            {"threads": n, "chunks": chunks, **way}
            for n in sorted(counts)
            for chunks in _CHUNKS
            for way in ways
        ),
    ]


def all_threads(target: Target, split: str | None = None) -> Variant:
    """The default. The library itself keeps small work on fewer threads."""
    if target.threads == 1:
        return {}
    return {"threads": target.threads, "chunks": 1} | ({"split": split} if split else {})


def share_work_alike(a: Variant, b: Variant) -> bool:
    return all(a.get(name) == b.get(name) for name in THREAD_KNOBS)


def describe_threads(variant: Variant) -> str:
    if variant.get("threads", 1) == 1:
        return "1t" if "threads" in variant else ""
    chunks = f"×{variant['chunks']}" if variant["chunks"] != 1 else ""
    split = f" by {variant['split']}" if variant.get("split", "auto") != "auto" else ""
    return f"{variant['threads']}t{chunks}{split}"
