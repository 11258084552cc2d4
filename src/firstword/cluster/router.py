"""Which replica a request goes to. Ray's own router counts open requests, and so takes a silent socket for load."""

import hashlib
import random

from ray.serve.request_router import PendingRequest, RequestRouter, RunningReplica

HEADROOM_MARGIN = 0.25
"""Headroom is a second old. Within this margin the live count of requests, which Ray compares, is the better guide."""


class SpeechRouter(RequestRouter):
    async def choose_replicas(
        self, candidate_replicas: list[RunningReplica], pending_request: PendingRequest | None = None
    ) -> list[list[RunningReplica]]:
        if pending_request is None:
            return rank(candidate_replicas, "", [])
        pending_request.routing_context.should_backoff = True
        request = pending_request.metadata
        return rank(candidate_replicas, request.session_id, request.multiplexed_model_id.split(","))


def rank(replicas: list[RunningReplica], session: str, refused_by: list[str]) -> list[list[RunningReplica]]:
    """Groups of replicas, best first. Ray takes the least busy of the first group in which one answers."""
    untried = [replica for replica in replicas if replica.replica_id.unique_id not in refused_by] or replicas
    if session:
        # Rendezvous hashing: every proxy gives a call the same order, with no table to share.
        return [[replica] for replica in sorted(untried, key=lambda replica: _draw(session, replica))]
    # Two at random, or a burst would all go to the one that was emptiest a second ago. A second try takes the best.
    choices = random.sample(untried, len(untried) if any(refused_by) else min(2, len(untried)))
    enough = max(map(_headroom, choices)) - HEADROOM_MARGIN
    return [[each for each in choices if _headroom(each) >= enough], untried]


def _headroom(replica: RunningReplica) -> float:
    return float(replica.routing_stats.get("headroom", 1.0))


def _draw(session: str, replica: RunningReplica) -> bytes:
    return hashlib.sha256(f"{replica.replica_id.unique_id}\n{session}".encode()).digest()
