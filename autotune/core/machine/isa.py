"""The instruction sets that kernels are generated for: one header and one row each."""

from dataclasses import dataclass, replace
from typing import Literal

Architecture = Literal["x86_64", "aarch64"]
# A dot step on four bytes to a lane: whether it saturates the sums of pairs at 16 bits.
Dot4 = Literal["exact", "clipping"]


@dataclass(frozen=True)
class Width:
    """A vector size, and the header in templates/simd that spells the vocabulary for it."""

    bits: int
    header: str

    @property
    def lanes(self) -> int:
        return self.bits // 32


@dataclass(frozen=True)
class Isa:
    name: str
    architecture: Architecture | None  # None runs anywhere
    widths: tuple[Width, ...]  # widest first
    registers: int
    features: tuple[str, ...] = ()  # as /proc/cpuinfo spells them
    flags: tuple[str, ...] = ()
    has_fma: bool = True
    dot4: Dot4 | None = None
    compilers: str = "GCC 9 or Clang 10"  # the oldest that build it
    instruction: str = ""  # one that an old assembler lacks, even where the compiler takes the flags

    @property
    def bits(self) -> int:
        return self.widths[0].bits

    @property
    def lanes(self) -> int:
        return self.widths[0].lanes

    def width(self, bits: int) -> Width:
        return next(width for width in self.widths if width.bits == bits)


def _x86(name: str, widths: tuple[Width, ...], registers: int, features: tuple[str, ...]) -> Isa:
    spelling = {"sse4_1": "sse4.1", "avx_vnni": "avxvnni", "avx512_vnni": "avx512vnni"}
    flags = tuple(f"-m{spelling.get(feature, feature)}" for feature in features)
    dot4: Dot4 = "exact" if any("vnni" in feature for feature in features) else "clipping"
    return Isa(name, "x86_64", widths, registers, features, flags, has_fma="fma" in features, dot4=dot4)


_XMM = (Width(128, "sse4"),)
_YMM = (Width(256, "avx2"), *_XMM)
_ZMM = (Width(512, "avx512"), *_YMM)
_NEON = (Width(128, "neon"),)
_AVX2 = ("sse4_1", "avx2", "fma")
_AVX512 = (*_AVX2, "avx512f", "avx512dq", "avx512bw", "avx512vl")

# Within an architecture, a later row is a better choice.
ISAS = {
    isa.name: isa
    for isa in (
        Isa("portable", None, (Width(128, "portable"),), 16, has_fma=False),
        _x86("sse4", _XMM, 16, ("sse4_1",)),
        _x86("avx2", _YMM, 16, _AVX2),
        replace(
            _x86("avxvnni", _YMM, 16, (*_AVX2, "avx_vnni")),
            compilers="GCC 11 with binutils 2.36, or Clang 12",
            instruction="{vex} vpdpbusd %ymm0, %ymm0, %ymm0",
        ),
        _x86("avx512", _ZMM, 32, _AVX512),
        _x86("avx512vnni", _ZMM, 32, (*_AVX512, "avx512_vnni")),
        Isa("neon", "aarch64", _NEON, 32, ("asimd",)),
        Isa(
            "neondot", "aarch64", _NEON, 32, ("asimd", "asimddp"), ("-march=armv8.2-a+dotprod",), dot4="exact"
        ),
    )
}
