"""Calls over WebRTC. Only `calls`, `ice` and `offer` can be imported without aiortc."""
