"""The lane of a graphics card, where each step serves many streams.

All but `workers.py` is arithmetic with no clock, thread or tensor, so that it can be simulated. Nothing that happens at
each step takes longer as streams are added. Costs are in seconds of the whole lane, its Python included.
"""
