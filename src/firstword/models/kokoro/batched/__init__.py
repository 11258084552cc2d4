"""Kokoro in torch, for a graphics card: many phrases in each pass. Needs only torch and numpy, and Triton to fuse."""
