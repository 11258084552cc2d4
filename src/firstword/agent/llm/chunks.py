"""Puts a streamed chat completion together: what to speak, its tool calls and how it ended."""

import json
import re
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from firstword.agent.llm.messages import is_object
from firstword.agent.llm.model import Finish, LlmError
from firstword.core.conversation import ToolCall, new_id

MAX_REPLY_CHARS = 20_000
"""Of text and tool calls together. It is twenty minutes of speech."""
MAX_TOOL_CALLS = 64

_OPEN, _CLOSE = "<think>", "</think>"
_TAG = re.compile(f"({_OPEN}|{_CLOSE})")


class _Function(BaseModel):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None


class _CallDelta(BaseModel):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None


class _Part(BaseModel):
    text: str = ""


class _Delta(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: Any = None
    tool_calls: list[_CallDelta] | None = None


class _Choice(BaseModel):
    delta: _Delta | None = None
    message: _Delta | None = None
    """From a server that does not stream."""
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class Chunk(BaseModel):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None


@dataclass
class _Call:
    index: int | None
    id: str | None
    name: str = ""
    arguments: str = ""


class Completion:
    def __init__(self) -> None:
        self.finish_reason: str | None = None
        self.tokens = 0
        """The chunks that held any output, thoughts included."""
        self.chars = 0
        """Of text to speak and of tool calls."""
        self._thoughts = Thoughts()
        self._calls: list[_Call] = []
        self._usage = _Usage()

    def push(self, chunk: Chunk) -> str:
        """Gives the text that the chunk adds."""
        self._usage = chunk.usage or self._usage
        choice = chunk.choices[0] if chunk.choices else _Choice()
        self.finish_reason = choice.finish_reason or self.finish_reason
        delta = choice.delta or choice.message or _Delta()
        content = delta.content or delta.refusal or ""
        text = self._thoughts.strip(content if isinstance(content, str) else "".join(part.text for part in content))
        self.chars += len(text)
        for call in delta.tool_calls or ():
            self._extend(call)
        self.tokens += bool(content or delta.reasoning or delta.reasoning_content or delta.tool_calls)
        if self.chars > MAX_REPLY_CHARS or len(self._calls) > MAX_TOOL_CALLS:
            message = f"The LLM wrote more than {MAX_REPLY_CHARS:,} characters or {MAX_TOOL_CALLS} tool calls."
            raise LlmError(message, reason="endless")
        return text

    def end(self) -> list[str | ToolCall | Finish]:
        cut_short = self.finish_reason in ("length", "content_filter")
        calls = [
            ToolCall(
                id=new_id("item"), call_id=call.id or new_id("call"), name=call.name, arguments=call.arguments or "{}"
            )
            for call in self._calls
            if call.name and (is_object(call.arguments) or not cut_short)
        ]
        finish = Finish(cut_short, self._usage.prompt_tokens or 0, self._usage.completion_tokens or 0)
        return [*filter(None, [self._thoughts.flush()]), *calls, finish]

    def _extend(self, delta: _CallDelta) -> None:
        # Some servers give every call the same index, or none, and then only a new id tells them apart.
        call = next((call for call in reversed(self._calls) if call.index == delta.index), None)
        if call is None or (delta.id and call.id and delta.id != call.id):
            self._calls.append(call := _Call(delta.index, delta.id))
        function = delta.function or _Function()
        arguments = json.dumps(function.arguments) if isinstance(function.arguments, dict) else function.arguments or ""
        call.id, call.name = call.id or delta.id, call.name or function.name or ""
        call.arguments += arguments
        self.chars += len(arguments) + len(function.name or "")


class Thoughts:
    """Takes <think> blocks, and the white space before the first word, out of text that may be split anywhere."""

    def __init__(self) -> None:
        self._held = ""
        self._thinking = self._begun = False

    def strip(self, text: str) -> str:
        text = self._held + text
        tail = text[text.rfind("<") :] if "<" in text else ""
        self._held = tail if any(tag.startswith(tail) and tag != tail for tag in (_OPEN, _CLOSE)) else ""
        spoken = ""
        for part in _TAG.split(text.removesuffix(self._held)):
            if part in (_OPEN, _CLOSE):
                self._thinking = part == _OPEN
            elif not self._thinking:
                spoken += part if self._begun else part.lstrip()
                self._begun = self._begun or bool(spoken)
        return spoken

    def flush(self) -> str:
        """What looked like the start of a tag and was not."""
        return "" if self._thinking else self._held
