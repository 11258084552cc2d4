"""`firstword voices`: what can be asked for."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from firstword.cli.flags import FILE_FLAGS, Json, flag, takes_settings

if TYPE_CHECKING:
    from firstword.core.settings import Settings


@takes_settings(FILE_FLAGS)
def voices(
    settings: "Settings",
    language: Annotated[str | None, flag("--language", metavar="TAG", text="Only this language's voices.")] = None,
    as_json: Json = False,
) -> None:
    """List the voices and aliases."""
    from firstword.models.catalogue import Catalogue
    from firstword.text.languages import canonical

    tag = canonical(language) if language else None
    # A bare "en" means every kind of English, though it is read as "en-us" elsewhere.
    family = f"{language}-".lower()
    listed = [
        voice
        for voice in Catalogue(settings).voices()
        if tag in (None, voice.language) or voice.language.startswith(family)
    ]
    if as_json:
        print(json.dumps([asdict(voice) for voice in listed], indent=2), flush=True)
        return
    rows = [("VOICE", "MODEL", "LANGUAGE", "INSTALLED")]
    rows += [(voice.name, voice.model, voice.language, "yes" if voice.installed else "no") for voice in listed]
    width = max(len(name) for name, *_ in rows)
    for name, model, voice_language, installed in rows:
        print(f"{name:{width}}  {model:6}  {voice_language:8}  {installed}", flush=True)
