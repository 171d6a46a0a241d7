"""The kernels of depthwise convolution, and their search space."""

from collections.abc import Iterator
from dataclasses import dataclass

from autotune.core.fields import words
from autotune.core.machine import Isa, Target
from autotune.core.schema import Algorithm
from autotune.core.space import Group, Variant, choices
from autotune.core.threads import all_threads, describe_threads, thread_group
from autotune.core.unit import Unit
from autotune.ops.gemm.space import register_tile
from autotune.ops.window import Window

_PIXELS = (4, 5, 7, 8, 10, 14)
_CHANNEL_BLOCKS = (64, 128, 256, 4096)
_MAX_COLUMNS = 63  # each takes a bit of a mask
_COMMON_WINDOWS = ((3, 1), (3, 2), (5, 1), (5, 2), (7, 1))


@dataclass(frozen=True)
class DepthwiseKernel:
    """With `taps` and `stride` along the row compiled in, each input is loaded once for all its readers."""

    taps: int  # 0 for any window
    stride: int
    pixels: int

    @property
    def columns(self) -> int:
        return (self.pixels - 1) * self.stride + self.taps

    def readers(self, column: int) -> list[tuple[int, int]]:
        """Each pixel of the tile whose window covers the column, with the tap that does."""
        return [(i, tap) for i in range(self.pixels) if 0 <= (tap := column - i * self.stride) < self.taps]

    def fits(self, isa: Isa) -> bool:
        return self.pixels + self.taps + 1 <= isa.registers and self.columns <= _MAX_COLUMNS


def depthwise_unit(variant: Variant, isa: Isa) -> Unit:
    width, kernel = isa.width(int(variant["bits"])), _kernel(variant)
    window = f"k{kernel.taps}s{kernel.stride}" if kernel.taps else "any"
    symbol = f"depthwise_f32_{window}_{kernel.pixels}x{width.lanes}_{width.header}"
    return Unit("kernels/conv/depthwise_f32.c.j2", symbol, "depthwise_kernel", width, kernel)


def depthwise_defaults(target: Target) -> Iterator[Variant]:
    """All channels go in one block: memory is then read and written in order, which counts most."""
    for taps, stride in (*_COMMON_WINDOWS, (0, 0)):
        tile = {"taps": taps, "step": stride, "bits": target.isa.bits, "pixels": 7}
        yield {
            "algorithm": "depthwise",
            **tile,
            "kc": _CHANNEL_BLOCKS[-1],
            "fetches": False,
            **all_threads(target),
        }


def depthwise_groups(
    target: Target, default: Variant, window: Window, channels: int, width: int
) -> list[Group]:
    isa = target.isa
    taps, stride, dilation = window.kernel[1], window.stride[1], window.dilation[1]
    if dilation > 1 or not DepthwiseKernel(taps, stride, _PIXELS[0]).fits(isa):
        taps, stride = 0, 0
    # A tile that overhangs the row does its work for nothing.
    by_waste = sorted(_PIXELS, key=lambda pixels: -width % pixels)
    tiles: list[Variant] = [
        {"taps": taps, "step": stride, "bits": bits, "pixels": pixels}
        for bits in [each.bits for each in isa.widths if each.bits == isa.bits or channels % isa.lanes][:2]
        for pixels in by_waste[:4]
        if DepthwiseKernel(taps, stride, pixels).fits(isa)
    ]
    blocks = [size for size in _CHANNEL_BLOCKS if size < channels] + [_CHANNEL_BLOCKS[-1]]
    if default["algorithm"] == "depthwise":
        own = {name: default[name] for name in ("taps", "step", "bits", "pixels")}
        tiles += [own] * (own not in tiles)
    return [
        [{"algorithm": "depthwise"}],
        tiles,
        *choices(kc=blocks, fetches=[False, True]),
        thread_group(target),
    ]


def describe_depthwise(variant: Variant) -> str:
    tile = f"{variant['pixels']}px {variant['bits']}b"
    return words(
        "depthwise",
        not variant["taps"] and "any",
        tile,
        f"kc{variant['kc']}",
        variant["fetches"] and "fetch",
        describe_threads(variant),
    )


def _kernel(variant: Variant) -> DepthwiseKernel:
    taps, stride, pixels = (int(variant[name]) for name in ("taps", "step", "pixels"))
    return DepthwiseKernel(taps, stride, pixels)


DEPTHWISE = Algorithm(
    depthwise_unit,
    describe_depthwise,
    register_tile,
    applies="is_depthwise and "
    "({taps} == 0 or (kernel[1] == {taps} and stride[1] == {step} and dilation[1] == 1))",
    packing="depthwise {bits}",
    files=("conv/depthwise_f32.c",),
)
