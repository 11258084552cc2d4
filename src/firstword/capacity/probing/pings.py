"""Connection times and round trips, by HTTP, since a proxy on the way would answer a bare handshake itself."""

import asyncio
import time
from collections.abc import Awaitable, Callable

import aiohttp

from firstword.capacity.client import describe
from firstword.capacity.probing.results import Visit
from firstword.capacity.target import Target

_MOST_BODY_BYTES = 1 << 16


async def ping(target: Target, count: int, timeout_s: float, visit: Visit) -> bool:
    """Whether the endpoint answered each time. Any status will do, so no key is sent."""
    marks_s: dict[str, float] = {}

    def mark(name: str) -> Callable[..., Awaitable[None]]:
        async def note(*_: object) -> None:
            marks_s[name] = time.perf_counter()

        return note

    trace = aiohttp.TraceConfig()
    trace.on_connection_create_start.append(mark("dialled"))
    trace.on_dns_resolvehost_end.append(mark("dialled"))
    trace.on_connection_create_end.append(mark("connected"))
    trace.on_request_headers_sent.append(mark("sent"))
    url = target.route("").with_query(None).parent / "health"
    timeout = aiohttp.ClientTimeout(total=None)
    async with aiohttp.ClientSession(trace_configs=[trace], timeout=timeout) as http:
        for _ in range(count):
            marks_s.clear()
            try:
                async with asyncio.timeout(timeout_s), http.get(url, allow_redirects=False) as response:
                    answered_s = time.perf_counter()
                    await response.content.read(_MOST_BODY_BYTES)
            except (aiohttp.ClientError, OSError) as failure:
                visit.failures.append(describe(failure, timeout_s))
                return False
            if "connected" in marks_s:
                visit.connect_ms.append(in_ms(marks_s["connected"] - marks_s["dialled"]))
            visit.round_trip_ms.append(in_ms(answered_s - marks_s["sent"]))
    return True


def in_ms(time_s: float) -> float:
    return round(time_s * 1000, 2)
