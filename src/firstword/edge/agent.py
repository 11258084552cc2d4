"""The agent service of an edge."""

from collections.abc import Callable, Sequence

from firstword.core.call import Call
from firstword.core.conversation import CallOptions, Item
from firstword.core.recognition import RecognitionOptions, Segment, Transcript
from firstword.core.speech import Samples
from firstword.edge.call import RemoteCall
from firstword.edge.fleet import Fleet
from firstword.edge.notices import Notices
from firstword.link.messages import Ask


class RemoteAgent:
    """Implements core.call.AgentService."""

    def __init__(self, fleet: Fleet, notices: Notices) -> None:
        self._fleet, self._notices = fleet, notices

    @property
    def listens(self) -> bool:
        """As last known. Until a backend has answered, callers are to be told to try again, not that it never will."""
        known = [backend.listens for backend in self._fleet.backends if backend.listens is not None]
        return any(known) or not known

    @property
    def has_demo_llm(self) -> bool:
        return any(backend.has_demo_llm for backend in self._fleet.backends)

    async def call(self, options: CallOptions, history: Sequence[Item] = (), *, refusable: bool = True) -> Call:
        call = RemoteCall(self._fleet, self._notices, options, history)
        await call.open(refusable=refusable)
        return call

    async def transcribe(
        self, samples: Samples, options: RecognitionOptions, heard: Callable[[Segment], None] | None = None
    ) -> Transcript:
        told_s = -1.0

        def tell(segment: object) -> None:
            nonlocal told_s
            # A backend that takes over begins again.
            if heard and isinstance(segment, Segment) and segment.end_s > told_s:
                told_s = segment.end_s
                heard(segment)

        question = Ask(method="transcribe", arguments=(samples, options, heard is not None))
        transcript: Transcript = await self._fleet.ask(question, tell)
        return transcript
