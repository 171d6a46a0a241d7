"""The references of the loops in templates/runtime/model/selection.c."""

import numpy as np

from autotune.graph.sizes import Size
from autotune.ops import Array


def top_k(x: Array, count: Size, largest: bool) -> Array:
    """The indices along the last axis. Of equal elements the first wins, and a NaN is the largest."""
    if not largest:
        return np.argsort(x, stable=True)[..., :count]
    return np.asarray(x.shape[-1] - 1 - np.argsort(x[..., ::-1], stable=True)[..., ::-1][..., :count])


def nonzero(x: Array) -> tuple[Array, int]:
    """The places of the true elements, padded with zeros, and how many there are."""
    places = np.flatnonzero(x)
    return np.pad(places, (0, x.size - len(places))), len(places)


def suppress(
    room: Size, boxes: Array, scores: Array, most: Array, most_overlap: Array, least_score: Array
) -> tuple[Array, int]:
    """Non-maximum suppression: rows of image, class and box, padded with zeros, and how many there are."""
    rows: list[tuple[int, int, int]] = []
    for image, kind in np.ndindex(scores.shape[:2]):
        first, second = boxes[image, :, :2], boxes[image, :, 2:]
        starts, ends = np.minimum(first, second), np.maximum(first, second)
        areas, order = (ends - starts).prod(1), np.argsort(-scores[image, kind], stable=True)
        order = order[~(scores[image, kind, order] <= least_score)]
        for _ in range(min(int(most), len(order))):
            if not len(order):
                break
            best, order = order[0], order[1:]
            rows.append((image, kind, best))
            sides = np.minimum(ends[best], ends[order]) - np.maximum(starts[best], starts[order])
            shared = np.maximum(sides, 0).prod(1)
            order = order[~((shared > 0) & (shared / (areas[best] + areas[order] - shared) > most_overlap))]
    return np.pad(np.array(rows, np.int64).reshape(-1, 3), ((0, int(room) - len(rows)), (0, 0))), len(rows)
