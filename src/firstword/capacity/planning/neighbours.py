"""What a recogniser and an LLM take from the machine that they share with the voice."""

import math
from dataclasses import dataclass

from firstword.capacity.planning.estimate import Estimate
from firstword.capacity.planning.hardware import Hardware
from firstword.capacity.planning.question import Question, Recogniser

_WHISPER_PARAMETERS: dict[Recogniser, float] = {
    "tiny": 39e6,
    "base": 74e6,
    "small": 244e6,
    "medium": 769e6,
    "large": 1550e6,
}
_ENCODER_SHARE, _ENCODER_ROWS = 0.4, 1500
_RUNTIME_GB = 0.5
_TOKENS_PER_WORD, _HEARD_TOKENS, _PROMPT_TOKENS = 1.3, 20, 40
_KV_BYTES_AT_8B, _KV_EXPONENT = 2 * 32 * 1024 * 2, 0.45
"""For a token. Models with grouped queries, from 1 to 70 billion parameters, lie near this curve."""
_LLM_BATCH = Estimate.guessed(2, 4, 16)
_OF_PEAK = Estimate.guessed(0.5, 1.0, 2.0)
"""Of the single-precision peak. They run at lower precision, but not at its peak."""


@dataclass(frozen=True)
class Neighbours:
    loaded_gb: float
    listener_gb: float
    reply_s: Estimate | None
    """The machine's time for each reply."""


def neighbours_of(question: Question, hardware: Hardware) -> Neighbours:
    loaded_gb = listener_gb = ops = 0.0
    read = Estimate.exactly(0, "extrapolated")
    if question.recogniser:
        parameters = _WHISPER_PARAMETERS[question.recogniser]
        loaded_gb += _RUNTIME_GB + 2 * parameters / 1e9
        ops += 2 * _ENCODER_SHARE * parameters * _ENCODER_ROWS
        read += 2 * (1 - _ENCODER_SHARE) * parameters * _HEARD_TOKENS
    if question.llm_b:
        weights, tokens = question.llm_b * 1e9 * question.llm_bits / 8, question.words * _TOKENS_PER_WORD
        cache = _KV_BYTES_AT_8B * math.pow(question.llm_b / 8, _KV_EXPONENT) * question.llm_context
        loaded_gb, listener_gb = loaded_gb + _RUNTIME_GB + weights / 1e9, cache / 1e9
        ops += 2 * question.llm_b * 1e9 * (_PROMPT_TOKENS + tokens)
        read += _LLM_BATCH.map(lambda batch: tokens * (weights / batch + cache / 2))
    if not (ops and hardware.ops_per_s and hardware.bytes_per_s):
        return Neighbours(loaded_gb, listener_gb, None)
    computing_s = Estimate.exactly(ops / hardware.ops_per_s, "extrapolated") / _OF_PEAK
    return Neighbours(loaded_gb, listener_gb, computing_s + read * (1 / hardware.bytes_per_s))
