import random

from autotune.core.space import Space, choices

TILES = [{"mr": mr, "nv": nv} for mr, nv in ((4, 3), (6, 2), (8, 1), (12, 1))]
DEFAULT = {"algorithm": "direct", "mr": 6, "nv": 2, "kc": 128}
SPACE = Space(
    DEFAULT,
    [
        [*choices(algorithm=["direct"]), TILES, *choices(kc=[512, 64, 128])],
        [*choices(algorithm=["winograd"]), TILES[:2], *choices(tile=[2, 4])],
    ],
)


def test_a_space_is_the_union_of_its_products() -> None:
    assert len(SPACE) == len({frozenset(variant.items()) for variant in SPACE}) == 4 * 3 + 2 * 2
    assert all(variant in SPACE for variant in SPACE)
    assert DEFAULT | {"mr": 12} not in SPACE


def test_axes_hold_numbers_in_order_and_words_as_listed() -> None:
    assert SPACE.axes["kc"] == [64, 128, 512]
    assert SPACE.axes["algorithm"] == ["direct", "winograd"]


def test_samples_cover_the_space_and_stay_in_it() -> None:
    generator = random.Random(0)
    drawn = {frozenset(SPACE.sample(generator).items()) for _ in range(300)}
    assert drawn == {frozenset(variant.items()) for variant in SPACE}


def test_snap_takes_the_nearest_values_and_the_rest_from_the_default() -> None:
    assert SPACE.snap({}) == DEFAULT
    assert SPACE.snap({"kc": 400, "unknown": 1}) == DEFAULT | {"kc": 512}
    assert SPACE.snap({"mr": 14}) == DEFAULT | {"mr": 12, "nv": 1}


def test_snap_keeps_the_algorithm_at_any_cost() -> None:
    assert SPACE.snap({"algorithm": "winograd", "mr": 12, "nv": 1, "kc": 512})["algorithm"] == "winograd"


def test_every_group_and_algorithm_has_a_turn_among_the_first_neighbours() -> None:
    neighbours = SPACE.neighbours(DEFAULT)
    assert len(neighbours) == 3 + 2 + 1
    assert neighbours[:3] == [
        DEFAULT | {"mr": 4, "nv": 3},
        DEFAULT | {"kc": 64},
        {"algorithm": "winograd", "mr": 6, "nv": 2, "tile": 2},
    ]
