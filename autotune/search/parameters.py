"""A search space as Optuna's parameters: one for each axis, with the axis's name and values."""

from optuna.distributions import BaseDistribution, CategoricalDistribution

from autotune.core.space import Space, Value, Variant


def distributions_of(space: Space) -> dict[str, BaseDistribution]:
    """Optuna cannot express which values go together, so `Space.snap` makes a sample valid."""
    return {name: CategoricalDistribution(values) for name, values in space.axes.items()}


def params_of(space: Space, variant: Variant) -> dict[str, Value]:
    """Samplers model only what all trials share, so it fills in the axes that only other algorithms have."""
    values = {**space.default, **variant}
    return {
        name: values[name] if values.get(name) in axis else axis[len(axis) // 2]
        for name, axis in space.axes.items()
    }
