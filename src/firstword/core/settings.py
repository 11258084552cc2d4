"""What an operator can set. Each field is also a FIRSTWORD_* variable."""

from pathlib import Path

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="FIRSTWORD_", extra="forbid", frozen=True)

    models_dir: Path | None = None
    """Where downloads are kept. The Hugging Face cache by default."""
    voices_dir: Path | None = None
    """A folder of Kokoro `<name>.bin` files and Piper `<name>.onnx` files, searched before the hub."""
    kernel: str = "auto"
    """Kokoro's processor path."""
    exact: bool = False
    """Measure the generator's norm statistics over each whole phrase, and so give up streaming inside it."""
    threads: int | None = Field(default=None, ge=1, le=256)
    """Threads for inference. By default, the cores that the process may use."""
