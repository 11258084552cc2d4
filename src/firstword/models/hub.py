"""Model files from the Hugging Face hub, at pinned revisions."""

import hashlib
import logging
import queue
import re
import threading
import time
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

import huggingface_hub
import huggingface_hub.constants

from firstword.core.errors import DownloadError, ModelError

log = logging.getLogger(__name__)

ANSWER_TIMEOUT_S = 5.0
"""How long the hub may take to say whether it has a file. A restart with no network waits this long at most."""
RETRY_AFTER_S = 30.0
"""How long a failure is remembered, so that a run of requests for a missing voice is refused at once."""


@dataclass(frozen=True)
class Repo:
    id: str
    revision: str


KOKORO = Repo("onnx-community/Kokoro-82M-v1.0-ONNX", "1939ad2a8e416c0acfeecc08a694d14ef25f2231")
PIPER = Repo("rhasspy/piper-voices", "787e2bde51f316fdd6727dbe37b765f37c766413")


@dataclass(frozen=True)
class _Failure:
    reason: str
    lasting: bool
    at_s: float


class Hub:
    """Safe to share between threads: the hub's client locks each file while it downloads."""

    def __init__(self, cache_dir: Path | None, *, offline: bool, endpoint: str | None = None) -> None:
        self._cache_dir = cache_dir
        self._offline = offline
        self._endpoint = endpoint
        self._failures: dict[tuple[Repo, str] | None, _Failure] = {}
        """By file. None stands for every file, when the hub itself is out of reach."""

    @property
    def offline(self) -> bool:
        return self._offline or huggingface_hub.constants.HF_HUB_OFFLINE

    def cached(self, repo: Repo, filename: str) -> Path | None:
        found = huggingface_hub.try_to_load_from_cache(repo.id, filename, self._cache_dir, repo.revision)
        return Path(found) if isinstance(found, str) else None

    def fetch(self, repo: Repo, filename: str, *, repair: bool = False) -> Path:
        """The file, downloaded if need be. A cached file needs no network, unless `repair` finds it damaged."""
        path = self.cached(repo, filename)
        if path and not (repair and _is_damaged(path)):
            return path
        found = self._known_failure(repo, filename) or self._probe(repo, filename)
        if isinstance(found, _Failure):
            raise DownloadError(f"cannot download {filename} from {repo.id}: {found.reason}", lasting=found.lasting)
        # The client draws its progress bar on a terminal only, so a service's log needs this line.
        log.info("Downloading %s (%.1f MB) from %s.", filename, found / 1e6, repo.id)
        try:
            downloaded = huggingface_hub.hf_hub_download(
                repo.id,
                filename,
                revision=repo.revision,
                cache_dir=self._cache_dir,
                endpoint=self._endpoint,
                force_download=path is not None,
            )
        except Exception as error:  # The client's errors, its HTTP library's and the disk's have no other base.
            message = f"cannot download {filename} from {repo.id}: {_first_line(error)}"
            raise DownloadError(message, lasting=False) from error
        return Path(downloaded)

    def _known_failure(self, repo: Repo, filename: str) -> _Failure | None:
        now_s = time.monotonic()
        if self.offline:
            return _Failure("offline mode is on", lasting=True, at_s=now_s)
        failures = (self._failures.get((repo, filename)), self._failures.get(None))
        return next((failure for failure in failures if failure and now_s - failure.at_s < RETRY_AFTER_S), None)

    def _probe(self, repo: Repo, filename: str) -> int | _Failure:
        """Ask once for the file's size: left to itself, the client retries a dead network for half a minute."""
        url = huggingface_hub.hf_hub_url(repo.id, filename, revision=repo.revision, endpoint=self._endpoint)
        answers: queue.SimpleQueue[int | Exception] = queue.SimpleQueue()

        def ask() -> None:
            try:
                answers.put(huggingface_hub.get_hf_file_metadata(url, timeout=2 * ANSWER_TIMEOUT_S).size or 0)
            except Exception as error:  # noqa: BLE001 - handed to the thread that waits
                answers.put(error)

        # On a thread of its own, because no socket time-out covers a name look-up that hangs.
        threading.Thread(target=ask, name="firstword-hub", daemon=True).start()
        try:
            answer = answers.get(timeout=ANSWER_TIMEOUT_S)
        except queue.Empty:
            answer = TimeoutError(f"no answer in {ANSWER_TIMEOUT_S:g} s")
        if isinstance(answer, int):
            return answer
        status = getattr(getattr(answer, "response", None), "status_code", None)
        if status is None:
            failure = _Failure(f"the hub is out of reach ({_first_line(answer)})", lasting=False, at_s=time.monotonic())
        else:
            lasting = status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)
            failure = _Failure(f"the hub answered {status}", lasting, time.monotonic())
        self._failures[None if status is None else (repo, filename)] = failure
        return failure


def check_weights(path: Path, voice: str) -> None:
    """Damage inside a model's weights would otherwise load without complaint, and be heard as noise."""
    if len(path.resolve().name) == 2 * hashlib.sha256().digest_size and _is_damaged(path):
        raise ModelError(f"{path} is damaged: its checksum is wrong. `firstword pull {voice}` fetches it again.")


def _is_damaged(path: Path) -> bool:
    """The cache links each name to a file that is named for its hash: SHA-256 if it is large, and else git's."""
    expected = path.resolve().name
    if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", expected):
        return False
    try:
        digest = hashlib.sha256() if len(expected) == 64 else hashlib.sha1(b"blob %d\0" % path.stat().st_size)
        with path.open("rb") as file:
            return hashlib.file_digest(file, lambda: digest).hexdigest() != expected
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from error


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
