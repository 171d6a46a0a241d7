"""Figures as people read them."""

UNKNOWN = "–"


def call_time(seconds: float | None) -> str:
    if seconds is None:
        return UNKNOWN
    for unit, size in (("ns", 1e-9), ("µs", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * size:
            return f"{three_digits(seconds / size)} {unit}"
    return f"{three_digits(seconds)} s"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"


def spoken_duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def giga(per_second: float, unit: str) -> str:
    return f"{three_digits(per_second / 1e9)} G{unit}/s"


def size(count: int) -> str:
    return f"{count / (1 << 20):g} MiB" if count >= 1 << 20 else f"{count / (1 << 10):g} KiB"


def memory(count: int) -> str:
    return f"{three_digits(count / (1 << 20))} MiB" if count >= 1 << 20 else f"{count / (1 << 10):.0f} KiB"


def error(relative: float | None) -> str:
    return UNKNOWN if relative is None else f"{relative:.1e}" if relative else "0"


def gain(seconds: float | None, default_seconds: float | None) -> str:
    return f"{default_seconds / seconds:.2f}×" if seconds and default_seconds else UNKNOWN


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def three_digits(value: float) -> str:
    return f"{value:.{0 if value >= 99.95 else 1 if value >= 9.995 else 2}f}"
