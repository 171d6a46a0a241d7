"""Seeded graphs that stress layouts and the arena: any tensor may be read again, by any node."""

import math

import numpy as np

from tests.graph.builder import Builder

_LARGEST = 3000  # elements of a tensor that is read again


class RandomGraph:
    """Each move takes a tensor and its shape, and gives a new pair, or None if it does not apply."""

    def __init__(self, seed, functions):
        self.b, self.functions = Builder(seed=seed, prefix=f"{seed}/"), functions
        self.random, self.shapes = self.b.random, {}

    def build(self, moves):
        for rank in (4, self.pick([1, 2, 3, 4, 5])):
            shape = tuple(self.pick([1, 2, 3, 4, 4, 5]) for _ in range(rank))
            self.shapes[self.b.input(*shape)] = shape
        kinds = [self.transpose, self.reshape, self.concat, self.pad, self.binary, self.binary, self.unary]
        kinds += [self.conv, self.residual, self.pool, self.reduce, self.product, self.batchnorm]
        for _ in range(moves):
            names = [name for name, shape in self.shapes.items() if math.prod(shape) <= _LARGEST]
            x = self.pick(names[-3:] if self.random.random() < 0.7 else names)
            if made := self.pick(kinds)(x, self.shapes[x]):
                self.shapes[made[0]] = tuple(made[1])
        read = {name for node in self.b.nodes for name in node.input}
        ends = [name for name in self.shapes if name not in read]
        return self.b.output(*ends, *(self.pick(list(self.shapes)) for _ in range(2)))

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def transpose(self, x, shape):
        order = self.random.permutation(len(shape)).tolist()
        return self.b("Transpose", x, perm=order), [shape[axis] for axis in order]

    def reshape(self, x, shape):
        sizes, axis = list(shape), self.pick(range(len(shape)))
        squeezed = [size for size in shape if size > 1] or [1]
        merged = [*sizes[:axis], math.prod(sizes[axis : axis + 2]), *sizes[axis + 2 :]]
        image = [*[1] * 4, math.prod(sizes[:-3]), *sizes[-3:]][-4:]
        new = self.pick([squeezed, merged, image, sizes[::-1], [*sizes[:axis], 1, *sizes[axis:]]])
        return self.b("Reshape", x, new), new

    def concat(self, x, shape):
        axis = self.pick(range(len(shape)))

        def rest(sizes):
            return len(sizes), sizes[:axis], sizes[axis + 1 :]

        alike = [name for name, other in self.shapes.items() if rest(other) == rest(shape)]
        other = self.pick(alike)
        size = 2 * shape[axis] + self.shapes[other][axis]
        last = self.pick([x, self.b.values(*shape)])
        return self.b("Concat", other, x, last, axis=axis), (*shape[:axis], size, *shape[axis + 1 :])

    def pad(self, x, shape):
        mode = self.pick(["constant", "edge", "reflect", "wrap"])
        widths = []
        for size in shape:
            cut = int(size > 2 and self.random.random() < 0.2)
            most = min(2, size - cut - (mode == "reflect")) * (self.random.random() < 0.6)
            widths.append(self.random.permutation([-cut or self.pick(range(most + 1)), most]).tolist())
        pads = np.transpose(widths).reshape(-1)
        padded = self.b("Pad", x, pads, self.pick([0.0, 1.5]), mode=mode)
        return padded, [size + sum(width) for size, width in zip(shape, widths, strict=True)]

    def binary(self, x, shape):
        def suits(other):
            return all(a == b or 1 in (a, b) for a, b in zip(shape[::-1], other[::-1], strict=False))

        other = self.pick([name for name, sizes in self.shapes.items() if suits(sizes)])
        whole = np.broadcast_shapes(shape, self.shapes[other])
        if self.random.random() < 0.3 or math.prod(whole) > _LARGEST:
            sizes = [self.pick([1, size]) for size in shape[self.pick(range(len(shape))) :]]
            other, whole = self.pick([self.b.values, self.b.input])(*sizes), shape
        operands = self.pick([(x, other), (other, x)])
        return self._function(self.pick(["Add", "Sub", "Max", "Mul"]), *operands), whole

    def unary(self, x, shape):
        return self._function(self.pick(["Relu", "Tanh", "Neg", "Sigmoid"]), x), shape

    def _function(self, op, *operands):
        """Each distinct chain is compiled, so without `functions` two flips end it at once."""
        y = self.b(op, *operands)
        for _ in range(0 if self.functions else 2):
            y = self.b("Slice", y, [-1], [-(2**63)], [0], [-1])
        return y

    def conv(self, x, shape):
        if len(shape) == 4:
            outputs, group = self.pick([(3, 1), (shape[1], 1), (shape[1], shape[1])])
            return self.b.conv(x, shape[1], outputs, self.pick([1, 3]), group), (
                shape[0],
                outputs,
                *shape[2:],
            )

    def residual(self, x, shape):
        if len(shape) == 4:
            other = self.pick([name for name, sizes in self.shapes.items() if sizes == shape])
            return self.b("Relu", self.b("Add", self.b.conv(x, shape[1], shape[1], 3), other)), shape

    def pool(self, x, shape):
        if 3 <= len(shape) <= 5:
            axes = len(shape) - 2
            op = self.pick(["MaxPool", "AveragePool"])
            return self.b(op, x, kernel_shape=[3] * axes, pads=[1] * 2 * axes), shape

    def reduce(self, x, shape):
        axes = self.random.permutation(len(shape))[: self.pick([1, 2])]
        if self.random.random() < 0.5:
            return self.b("Softmax", x, axis=int(axes[0])), shape
        return self.b("ReduceMean", x, axes), [1 if i in axes else size for i, size in enumerate(shape)]

    def product(self, x, shape):
        other = self.pick([self.b.values, self.b.input])(shape[-1], 3)
        return self.b("MatMul", x, other), (*shape[:-1], 3)

    def batchnorm(self, x, shape):
        if len(shape) > 1:
            return self.b.batchnorm(x, shape[1]), shape
