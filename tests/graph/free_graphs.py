"""Seeded graphs whose sizes are free, and that work their shapes out as exporters do."""

import numpy as np
from onnx import TensorProto

from tests.graph.builder import Builder

LOW, HIGH = -(2**63), 2**63 - 1


class FreeGraph:
    """A shape has a number for each fixed size. A free one is a word, and equal words mean equal sizes."""

    def __init__(self, seed):
        self.b = Builder(seed=seed, prefix=f"{seed}/")
        self.random, self.shapes, self.declared = self.b.random, {}, {}

    def build(self, moves):
        for shape in (("n", 4, "h", "w"), ("n", "h", 6)):
            name = self.b.input(1, declared=list(shape))
            self.shapes[name] = self.declared[name] = shape
        kinds = [getattr(self, name) for name in dir(self) if name.startswith("move_")]
        for _ in range(moves):
            names = [
                name for name, shape in self.shapes.items() if sum(len(str(size)) for size in shape) < 12
            ]
            x = self.pick(names[-2:] if self.random.random() < 0.7 else names)
            shape = list(self.shapes[x])
            if made := self.pick(kinds)(x, shape, self.pick(range(len(shape)))):
                self.shapes[made[0]] = tuple(made[1])
        read = {name for node in self.b.nodes for name in node.input}
        return self.b.output(*(name for name in self.shapes if name not in read))

    def feeds(self, dims):
        return {
            name: self.b.values(*(dims.get(size, size) for size in shape))
            for name, shape in self.declared.items()
        }

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def size(self, x, axis):
        return self.b("Gather", self.b("Shape", x), [axis])

    def alike(self, shape):
        return self.pick([name for name, other in self.shapes.items() if list(other) == shape])

    def changed(self, shape, axis, mark):
        return [*shape[:axis], f"{shape[axis]}{mark}", *shape[axis + 1 :]]

    def move_transpose(self, x, shape, axis):
        order = self.random.permutation(len(shape)).tolist()
        return self.b("Transpose", x, perm=order), [shape[each] for each in order]

    def move_merge(self, x, shape, axis):
        if axis + 1 < len(shape):
            sizes = self.b(
                "Concat", self.b("Shape", x, end=axis), [-1], self.b("Shape", x, start=axis + 2), axis=0
            )
            return self.b("Reshape", x, sizes), [
                *shape[:axis],
                f"({shape[axis]}*{shape[axis + 1]})",
                *shape[axis + 2 :],
            ]

    def move_slice(self, x, shape, axis):
        mark, start, end, step = self.pick(
            [("/", 0, HIGH, 2), ("<", 0, 3, 1), (">", -2, HIGH, 1), ("", -1, LOW, -1), ("/", -1, LOW, -2)]
        )
        return self.b("Slice", x, [start], [end], [axis], [step]), self.changed(
            shape, axis, mark
        ) if mark else shape

    def move_halves(self, x, shape, axis):
        half = self.b("Div", self.size(x, axis), [2])
        first, second = self.b("Slice", x, [0], half, [axis]), self.b("Slice", x, half, [HIGH], [axis])
        return self.b(
            "Reshape", self.b("Concat", self.b("Neg", second), first, axis=axis), self.b("Shape", x)
        ), shape

    def move_concat(self, x, shape, axis):
        return self.b("Concat", self.b("Abs", x), self.alike(shape), axis=axis), self.changed(
            shape, axis, "+"
        )

    def move_tile(self, x, shape, axis):
        return self.b("Tile", x, [1 + (each == axis) for each in range(len(shape))]), self.changed(
            shape, axis, "+"
        )

    def move_pad(self, x, shape, axis):
        pads = self.b("Concat", [1], self.b("Mod", self.size(x, 0), [3]), axis=0)
        mark = "abcdefgh"[self.random.integers(8)] + str(len(self.shapes))
        return self.b("Pad", x, pads, "", [axis], mode=self.pick(["constant", "edge"])), self.changed(
            shape, axis, mark
        )

    def move_binary(self, x, shape, axis):
        return self.b(self.pick(["Add", "Sub", "Max"]), x, self.alike(shape)), shape

    def move_expand(self, x, shape, axis):
        reduced = self.b(f"Reduce{self.pick(['Mean', 'Max', 'Min', 'L1'])}", x, [axis])
        return self.b("Expand", reduced, self.b("Shape", x)), shape

    def move_mask(self, x, shape, axis):
        steps = self.b(
            "Range", np.int64(0), self.b("Squeeze", self.size(x, len(shape) - 1), [0]), np.int64(1)
        )
        is_odd = self.b("Cast", self.b("Mod", steps, np.int64(2)), to=TensorProto.BOOL)
        return self.b("Where", is_odd, x, self.pick([self.alike(shape), 0.5])), shape

    def move_gather(self, x, shape, axis):
        return self.b("Gather", x, [-1, 0, 0], axis=axis), [*shape[:axis], 3, *shape[axis + 1 :]]

    def move_running(self, x, shape, axis):
        if self.random.random() < 0.5:
            return self.b("Softmax", x, axis=axis), shape
        return self.b("CumSum", x, np.int64(axis), reverse=self.pick([0, 1])), shape

    def move_sort(self, x, shape, axis):
        values = self.b("TopK", x, self.size(x, axis), axis=axis)
        self.b.nodes[-1].output.append(f"{values}.indices")
        return values, shape

    def move_triangle(self, x, shape, axis):
        if len(shape) > 1:
            return self.b("Trilu", x, np.int64(1)), shape

    def move_product(self, x, shape, axis):
        if isinstance(shape[-1], int):
            return self.b("MatMul", x, self.b.values(shape[-1], 5)), [*shape[:-1], 5]
        if len(shape) > 1:
            other = self.b(
                "Transpose", self.alike(shape), perm=[*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
            )
            return self.b("MatMul", self.b("Softmax", x), other), [*shape[:-1], shape[-2]]

    def move_window(self, x, shape, axis):
        if len(shape) == 4 and isinstance(shape[1], int):
            options = {"strides": [2, 1], "auto_pad": self.pick(["SAME_UPPER", "SAME_LOWER"])}
            y = self.b.conv(self.b.conv(x, shape[1], 3, 3), 3, 4, 3, **options)
            return self.b("MaxPool", y, kernel_shape=[3, 3], pads=[1] * 4), self.changed(
                [shape[0], 4, *shape[2:]], 2, "/"
            )

    def move_resize(self, x, shape, axis):
        if len(shape) == 4:
            y = self.b("Resize", x, "", np.float32([1, 1, 1, 2]), mode=self.pick(["nearest", "linear"]))
            return y, self.changed(shape, 3, "+")
