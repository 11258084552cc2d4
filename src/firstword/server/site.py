"""This machine's models, as a site."""

from functools import partial

from firstword.core.call import AgentService
from firstword.core.settings import Settings
from firstword.core.speech import SpeechService
from firstword.hosting.site import Site
from firstword.server.foresight import foresee_unread


def local_site(speech: SpeechService, agent: AgentService, settings: Settings) -> Site:
    return Site(speech=speech, agent=agent, foresee_unread=partial(foresee_unread, speech))
