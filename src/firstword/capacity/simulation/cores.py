"""The deadline scheduler, driven as the worker threads drive it."""

from dataclasses import dataclass

from firstword.capacity.simulation.clock import SESSION_IDLE_S, Simulation
from firstword.capacity.simulation.machine import Machine
from firstword.capacity.simulation.request import Request
from firstword.engine.scheduling.claim import Claim, Progress
from firstword.engine.scheduling.scheduler import Scheduler
from firstword.engine.slow import SlowScheduler

_DONE_S = 1e-9


@dataclass
class _Step:
    left_s: float
    progress: Progress


class CoreSimulation(Simulation):
    def __init__(self, machine: Machine, *, limit_s: float, seed: int = 0, max_batch: int = 64) -> None:
        """`limit_s` is the server's, past which it refuses."""
        super().__init__(machine, seed)
        kind = SlowScheduler if machine.lane == "slow" else Scheduler
        self.scheduler = kind(
            cores=machine.cores, first_sound_limit_s=limit_s, session_idle_s=SESSION_IDLE_S, max_batch=max_batch
        )
        self._steps: dict[Claim, _Step] = {}

    def _speed(self, claim: Claim) -> float:
        """A step that cannot pause takes its even share of the cores, whatever it was dealt."""
        machine = self.machine
        cores = claim.cores if machine.pausable else machine.cores / len(self._steps)
        return machine.stage_of(self._steps[claim].progress).speed(cores) / machine.cores

    def _next_event_s(self) -> float:
        ends_s = [self.now_s + step.left_s / self._speed(claim) for claim, step in self._steps.items() if claim.cores]
        return min([self.scheduler.next_event_s(), *ends_s])

    def _advance(self, to_s: float) -> None:
        for claim, step in self._steps.items():
            step.left_s -= (to_s - self.now_s) * self._speed(claim)
        self.now_s = to_s
        self.scheduler.advance(to_s)
        for claim in [claim for claim, step in self._steps.items() if step.left_s < _DONE_S]:
            self._finish(claim)

    def _admit(self, claim: Claim, request: Request) -> None:
        self.scheduler.admit(claim, refusable=request.refusable)

    def _schedule(self) -> None:
        self._release(None)
        while claim := self.scheduler.next_step():
            window_s = self.scheduler.begin(claim)
            progress = self._open[claim].step(self.machine.piece_s or window_s)
            cost_s = self.machine.stage_of(progress).of(progress.opened_s or progress.rendered_s)
            self._steps[claim] = _Step(self._jittered(cost_s), progress)
        self.scheduler.deal_cores()

    def _finish(self, claim: Claim) -> None:
        progress = self._steps.pop(claim).progress
        self._open[claim].held_s += progress.made_s
        self.scheduler.finish(claim, progress)
        self._release(claim)
        if progress.outlook.is_empty:
            self.scheduler.remove(claim)
            self._end(self._open.pop(claim))

    def _release(self, stepped: Claim | None) -> None:
        for claim in self.scheduler.releases(stepped):
            self._open[claim].hear(self.now_s)
