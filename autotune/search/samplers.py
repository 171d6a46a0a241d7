"""The Optuna sampler that a study gets, from a name or from the user's own."""

from optuna.samplers import BaseSampler, RandomSampler, TPESampler

from autotune.core.manifest import Origin
from autotune.search.instances import for_one_study
from autotune.search.local import LocalSampler, Pick
from autotune.search.study import Study
from autotune.util.errors import AutotuneError, InputError

SAMPLERS = ("auto", "local", "tpe", "random")
AUTO = "local"  # the best in `make bench-search`

_TPE_STARTUP_TRIALS = 5
_ORIGINS: dict[type[BaseSampler], Origin] = {
    LocalSampler: "neighbour",
    TPESampler: "tpe",
    RandomSampler: "random",
}


class SamplerError(AutotuneError):
    """A sampler raised an exception, which is its `__cause__`. All trials so far are stored."""


def check_sampler(value: object) -> None:
    if isinstance(value, BaseSampler) or (isinstance(value, str) and value in SAMPLERS):
        return
    if isinstance(value, type) and issubclass(value, BaseSampler):
        raise InputError(f"the sampler must be an instance, such as {value.__name__}(), and not the class")
    raise InputError(
        f"unknown sampler {value!r}; choose one of {', '.join(SAMPLERS)}, "
        "or in Python pass an optuna.samplers.BaseSampler"
    )


def sampler_for(choice: str | BaseSampler, study: Study, pick: Pick, seed: int) -> BaseSampler:
    if isinstance(choice, BaseSampler):
        sampler = for_one_study(choice)
        if study.is_shared:
            sampler.reseed_rng()  # or machines that run the same program would propose the same variants
        return sampler
    match AUTO if choice == "auto" else choice:
        case "local":
            return LocalSampler(study, pick, seed)
        case "tpe":
            return TPESampler(n_startup_trials=_TPE_STARTUP_TRIALS, multivariate=True, seed=seed)
        case _:
            return RandomSampler(seed)


def origin_of(sampler: BaseSampler) -> Origin:
    return _ORIGINS.get(type(sampler), "sampler")
