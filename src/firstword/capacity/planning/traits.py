"""How the server runs each model, where nothing has been measured."""

from dataclasses import dataclass, replace

from firstword.capacity.planning.estimate import Estimate
from firstword.capacity.shapes import SHAPES, Model, Precision, Work
from firstword.capacity.simulation.machine import Machine, StepCost
from firstword.capacity.simulation.replies import replies_of
from firstword.capacity.simulation.sizing import FULL_BATCH, full_speed
from firstword.engine.scheduling.costs import MAX_WINDOW_S
from firstword.models.kokoro.batched.phrase import WINDOW_S

_PHRASE_S = 4.0
_XTTS_PIECE_S = 20 * 1024 / 22_050
_REQUEST_S = 0.005


@dataclass(frozen=True, kw_only=True)
class Traits:
    title: str
    precision: Precision
    """On a card."""
    loaded_gb: float
    """Its weights, the runtime, and room to work."""
    stream_gb: float
    """For each stream under way: for XTTS and Bark, the KV cache of the longest phrase."""
    host_speed: Estimate | None
    """The seconds of speech a second for which one Python process can read text, launch steps and send audio."""


TRAITS: dict[Model, Traits] = {
    "kokoro": Traits(
        title="Kokoro", precision="fp16", loaded_gb=2.5, stream_gb=0.001, host_speed=Estimate.guessed(250, 500, 1000)
    ),
    # Its steps are not batched, and its encoder is many hundreds of small kernels.
    "piper": Traits(
        title="Piper", precision="fp32", loaded_gb=1.2, stream_gb=0.001, host_speed=Estimate.guessed(100, 200, 400)
    ),
    "xtts-v2": Traits(
        title="XTTS v2", precision="fp32", loaded_gb=3.0, stream_gb=2 * 30 * 1024 * 1040 * 4 / 1e9, host_speed=None
    ),
    "bark": Traits(
        title="Bark", precision="fp16", loaded_gb=2.0, stream_gb=2 * 12 * 768 * 1024 * 2 / 1e9, host_speed=None
    ),
}


def work_of(model: Model, *, on_card: bool) -> Work:
    """For a second of speech. Only Kokoro on a card is batched."""
    batch = FULL_BATCH if on_card and model == "kokoro" else 1
    window_s = {"xtts-v2": _XTTS_PIECE_S, "bark": _PHRASE_S}.get(model, WINDOW_S if batch > 1 else MAX_WINDOW_S)
    return SHAPES[model].work(_PHRASE_S, window_s, TRAITS[model].precision if on_card else "fp32", batch)


def usual_machine(model: Model, speed: float, *, on_card: bool) -> Machine:
    """One that makes `speed` seconds of speech a second, with its time shared between the stages as is usual."""
    if model == "bark":
        machine = Machine(lane="slow", opening=_cost(0, 1), window=_cost(0, 1), piece_s=60.0, pausable=False)
    elif model == "xtts-v2":
        machine = Machine(lane="slow", opening=_cost(1.1, 0), window=_cost(0, 1), piece_s=_XTTS_PIECE_S, pausable=False)
    elif model == "kokoro" and on_card:
        # Launching takes the same few milliseconds on any card.
        opening, window = _cost(0.004 * speed, 0.35), _cost(0.001 * speed, 0.85)
        machine = Machine(lane="gpu", opening=opening, window=window, piece_s=WINDOW_S)
    else:
        machine = Machine(opening=_cost(0.15, 0.3), window=_cost(0.05, 0.62), pausable=model == "kokoro")
    return at_speed(replace(machine, request_s=_REQUEST_S), speed)


def at_speed(machine: Machine, speed: float) -> Machine:
    return machine.slowed(full_speed(machine, replies_of()) / speed)


def _cost(fixed_s: float, rate: float) -> StepCost:
    return StepCost(fixed_s=fixed_s, rate=rate)
