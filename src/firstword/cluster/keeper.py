"""The one owner of the added voices. It runs on the head node, and keeps them there as `serve` would."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from firstword.cluster.seclusion import bind_replica_to_node
from firstword.core.errors import FirstwordError
from firstword.core.library import AddedVoice
from firstword.core.settings import Settings
from firstword.models.added.store import VoiceStore

T = TypeVar("T")


class Keeper:
    """Its errors are returned. One that was raised would reach the replica as a traceback, and be logged as a fault."""

    def __init__(self, data_dir: Path | None) -> None:
        bind_replica_to_node()
        self._store = VoiceStore(Settings(data_dir=data_dir) if data_dir else Settings())

    def digests(self) -> dict[str, str]:
        return {voice.name: voice.digest for voice in self._store.voices()}

    def export(self, name: str) -> bytes | FirstwordError:
        return _outcome(lambda: self._store.export(name))

    def save(self, data: bytes, replace: bool) -> AddedVoice | FirstwordError:
        return _outcome(lambda: self._store.save(data, replace=replace))

    def delete(self, name: str) -> FirstwordError | None:
        return _outcome(lambda: self._store.delete(name))


def _outcome(action: Callable[[], T]) -> T | FirstwordError:
    try:
        return action()
    except FirstwordError as error:
        return error
