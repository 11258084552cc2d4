"""`firstword pull`: download voices ahead of need."""

from typing import TYPE_CHECKING, Annotated

import typer

from firstword.cli.flags import FILE_FLAGS, takes_settings

if TYPE_CHECKING:
    from firstword.core.settings import Settings


@takes_settings(FILE_FLAGS)
def pull(
    settings: "Settings",
    voices: Annotated[list[str] | None, typer.Argument(help="By default, the default and the warm voices.")] = None,
) -> None:
    """Download voices and their models, for use offline."""
    from firstword.models.catalogue import Catalogue

    catalogue = Catalogue(settings)
    for name in voices or dict.fromkeys([catalogue.default_voice, *settings.warm_voices]):
        catalogue.pull(name)
        print(f"{name} is installed.", flush=True)
