"""`firstword profile`: measure this machine, and each stage of a model on it."""

import sys
from typing import TYPE_CHECKING, Annotated

from firstword.cli.flags import ENGINE_FLAGS, Json, takes_settings
from firstword.cli.measuring import Html, Save, build, check_paths, option, show, write
from firstword.cli.signals import before_dying
from firstword.core.errors import InvalidRequestError

if TYPE_CHECKING:
    from firstword.core.settings import Settings

_FLAGS = ("models_dir", "voices_dir", "offline", "data_dir", "accept_licences", "device", "kernel", "exact", "threads")


@takes_settings({name: ENGINE_FLAGS[name] for name in _FLAGS})
def profile(
    settings: "Settings",
    model: Annotated[
        list[str] | None, option("--model", "NAME", "kokoro, piper, xtts-v2 or bark. The first two by default.")
    ] = None,
    voice: Annotated[list[str] | None, option("--voice", "VOICE", "Profile this voice's model. Repeatable.")] = None,
    duration: Annotated[float, option("--duration", "SECONDS", "How long each model's server is loaded for.")] = 8.0,
    save: Save = None,
    html: Html = None,
    as_json: Json = False,
) -> None:
    """Measure this machine and its models, for `plan`."""
    from firstword.capacity.loads import Plan
    from firstword.capacity.profiling.profiler import Profiler
    from firstword.capacity.profiling.report import profile_sheet
    from firstword.capacity.profiling.shelf import folder_of, to_shelve
    from firstword.cli.machine import processor_name

    check_paths([], [save, html])
    duration_s = build(Plan, duration_s=("--duration", duration)).duration_s
    voices = _voices(settings, model or [], voice or [])
    result = Profiler(settings, processor_name(), duration_s, _tell, before_dying).run(voices)
    show(result, profile_sheet(result), save, html, as_json=as_json)
    (folder := folder_of(settings)).mkdir(parents=True, exist_ok=True)
    for path, part in to_shelve(result, folder).items():
        write(path, part.to_json)
    _tell(f"Kept in {folder}, where `firstword plan` will find it")


def _voices(settings: "Settings", models: list[str], voices: list[str]) -> list[str]:
    """Each is fetched now, so that a bad name costs no time. Of the default two, one that cannot be had is left out."""
    from firstword.capacity.planning.question import Question
    from firstword.core.errors import DownloadError
    from firstword.models.catalogue import Catalogue
    from firstword.models.names import DEFAULT_VOICE, FALLBACK_VOICE

    usual = {"kokoro": DEFAULT_VOICE, "piper": FALLBACK_VOICE, "xtts-v2": "xtts", "bark": "bark"}
    named = [usual[build(Question, model=("--model", name), listeners=("", 1)).model] for name in models] + voices
    catalogue, found = Catalogue(settings), []
    for name in dict.fromkeys(named or (DEFAULT_VOICE, FALLBACK_VOICE)):
        try:
            catalogue.pull(name)
            found.append(name)
        except DownloadError as error:
            if named:
                raise
            _tell(f"Leaving out {name}: {error}")
    if not found:
        raise InvalidRequestError("There is no voice to profile. Run `firstword pull`, or name one with --voice.")
    return found


def _tell(message: str) -> None:
    print(f"{message}.", file=sys.stderr, flush=True)
