"""The peers, as parameters of tests."""

import pytest

from autotune.bench.peers import ONNX_RUNTIME, Peer, is_installed, load_peer

_IN_THE_DEV_EXTRA = ("NumPy", ONNX_RUNTIME)


def marked(names):
    return [pytest.param(x, marks=() if x in _IN_THE_DEV_EXTRA else pytest.mark.peers) for x in names]


def installed(name: str) -> Peer:
    # Not importorskip, which would import the peer before its telemetry is off.
    if not is_installed(name):
        pytest.skip(f"{name} is not installed")
    return load_peer(name)
