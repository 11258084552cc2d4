"""Where Firstword keeps its own files, and how it writes them."""

import os
from pathlib import Path

import platformdirs

from firstword.core.settings import Settings


def data_folder(settings: Settings) -> Path:
    return settings.data_dir or platformdirs.user_data_path("firstword")


def replace_file(path: Path, data: bytes) -> None:
    """Whole or not at all, even if the machine stops."""
    # Voices and their consent records are personal data.
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
