"""A call's history as chat messages, in the shape that the strictest chat templates ask for.

That is one system message at most, then the user and the assistant in turn, with each tool call followed at once by
its result, and never the assistant last: llama.cpp would go on with that message instead of answering.
"""

import json
import math
from collections.abc import Sequence
from typing import Any

from firstword.core.conversation import Item, Message, ToolCall, ToolResult

ChatMessage = dict[str, Any]

MAX_HISTORY_CHARS = 12_000
"""About 3,000 tokens, which fits the context that local servers have by default. The last turn is sent whole."""
OPENING, SILENCE = "(The call has begun.)", "(The caller says nothing.)"
"""What stands for the user's turn when the assistant speaks first, or twice."""
LONG_SILENCE = "(The caller has said nothing for a while.)"


def chat_messages(items: Sequence[Item], instructions: str | None) -> list[ChatMessage]:
    notes = [item.text for item in items if isinstance(item, Message) and item.role == "system"]
    system = "\n\n".join(text.strip() for text in (instructions or "", *notes) if text.strip())
    return [*([{"role": "system", "content": system}] if system else []), *_recent(_dialogue(items))]


def _dialogue(items: Sequence[Item]) -> list[ChatMessage]:
    outputs = {item.call_id: item.output for item in items if isinstance(item, ToolResult)}
    messages: list[ChatMessage] = []
    asker: ChatMessage | None = None
    """The assistant's message that a tool call now would belong to."""
    for item in items:
        if isinstance(item, Message) and item.role != "system" and (text := item.heard.strip()):
            _say(messages, item.role, text)
            asker = messages[-1] if item.role == "assistant" else None
        elif isinstance(item, ToolCall) and item.call_id in outputs:
            if asker is None:
                _say(messages, "assistant", "")
                asker = messages[-1]
            function = {"name": item.name, "arguments": item.arguments if is_object(item.arguments) else "{}"}
            asker.setdefault("tool_calls", []).append({"id": item.call_id, "type": "function", "function": function})
            messages.append({"role": "tool", "tool_call_id": item.call_id, "content": outputs.pop(item.call_id)})
        elif isinstance(item, ToolResult) and messages and messages[-1]["role"] == "tool":
            asker = None
    if not messages or messages[-1]["role"] == "assistant":
        _say(messages, "user", SILENCE if messages else OPENING)
    return messages


def _say(messages: list[ChatMessage], role: str, text: str) -> None:
    last = messages[-1]["role"] if messages else None
    if last == role:
        messages[-1]["content"] += f" {text}"
        return
    if (last, role) == (None, "assistant"):
        messages.append({"role": "user", "content": OPENING})
    elif (last, role) == ("tool", "user"):
        messages.append({"role": "assistant", "content": "…"})
    messages.append({"role": role, "content": text})


def _recent(messages: list[ChatMessage]) -> list[ChatMessage]:
    """Whole turns go, a third of the limit at a time: a start that moved every turn would defeat prompt caches."""
    sizes = [len(each["content"]) + len(str(each.get("tool_calls", ""))) for each in messages]
    block = MAX_HISTORY_CHARS // 3
    excess = math.ceil((sum(sizes) - MAX_HISTORY_CHARS) / block) * block
    start = dropped = 0
    for index, message in enumerate(messages):
        if message["role"] == "user":
            start = index
            if dropped >= excess:
                break
        dropped += sizes[index]
    return messages[start:]


def is_object(arguments: str) -> bool:
    """Servers parse the arguments in a history, so one broken call would have every later request refused."""
    try:
        return isinstance(json.loads(arguments), dict)
    except (ValueError, RecursionError):
        return False
