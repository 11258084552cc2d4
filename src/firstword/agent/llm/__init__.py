"""The agent's language model: any OpenAI-compatible endpoint, or a small embedded demo."""

from firstword.agent.llm.model import Llm
from firstword.core.errands import Errands
from firstword.core.settings import Settings


def open_llm(settings: Settings, errands: Errands) -> Llm:
    """Loads nothing and reaches nothing: `warm` does."""
    if settings.llm_url:
        from firstword.agent.llm.remote import RemoteLlm

        return RemoteLlm(settings)
    from firstword.agent.llm.demo import DemoLlm

    return DemoLlm(settings, errands)
