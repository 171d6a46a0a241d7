"""Symbolic sizes against plain integers."""

import operator
import random

from autotune.graph import sizes

FUNCTIONS = [
    (operator.add,) * 2,
    (operator.sub,) * 2,
    (operator.mul,) * 2,
    (lambda a, b: a // (sizes.maximum(b, 0) + 1), lambda a, b: a // (max(b, 0) + 1)),
    (lambda a, b: (a * 2 + 3) // 4 // 2 + b % 3,) * 2,
    (lambda a, b: a // -3 + sizes.divide_up(b, 2), lambda a, b: a // -3 - (-b // 2)),
    (sizes.minimum, min),
    (sizes.maximum, max),
    (sizes.less, operator.lt),
    (lambda a, b: sizes.select(sizes.equal(a, b), b + 1, a), lambda a, b: b + 1 if a == b else a),
]


def test_simplifying_and_bounding_keep_every_value():
    generator = random.Random(0)
    n, m = sizes.symbol("n"), sizes.symbol("m")
    found = sizes.late_symbol("found", bound=n)
    for _ in range(400):
        numbers = {
            n: (count := generator.randrange(9)),
            m: generator.randrange(9),
            found: generator.randint(0, count),
        }
        values = sizes.Values({symbol.atom: number for symbol, number in numbers.items()}.__getitem__)
        pool = [*numbers.items(), (2, 2), (-1, -1)]
        for _ in range(8):
            (a, x), (b, y), (symbolic, plain) = *generator.choices(pool, k=2), generator.choice(FUNCTIONS)
            pool.append((size := symbolic(a, b), number := int(plain(x, y))))
            assert sizes.low(size) <= values(size) == number <= sizes.high(size)
            assert (bound := sizes.upper_bound(size)) is None or (
                not sizes.is_late(bound) and number <= values(bound)
            )


def test_equal_sizes_are_one_object():
    n, m = sizes.symbol("n"), sizes.symbol("m")
    assert (n + m) * 12 * (n - 1) // (3 * n + 3 * m) is 4 * n - 4
    assert ((n + 1) // 2 + 1) // 2 is (n + 3) // 4
    assert sizes.broadcast(sizes.broadcast(n, m), n) is sizes.broadcast(n, m)
