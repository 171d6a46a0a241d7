from dataclasses import dataclass

import autotune


@dataclass
class Scale(autotune.Op):
    size: int
    factor: float = 2.0

    name = "scale"
    template = "scale.c.j2"
    tolerance = 1e-6

    def inputs(self):
        return [(self.size,)]

    def output(self):
        return (self.size,)

    def variants(self, isa):
        return [{"error": 0}, {"error": 1}]  # the second fails its trial

    def reference(self, x):
        return x * self.factor
