"""Loads Bark, and renders a phrase whole. This runs in the model's process."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
import transformers

from firstword.core.speech import Samples
from firstword.models.bark.tempo import at_speed
from firstword.models.slow.kinds import Speaker

# The text stage makes round brackets of square ones.
_CUE = re.compile(r"\((laughs|laughter|sighs|gasps|music|clears throat)\)", re.IGNORECASE)
_END_PROBABILITY = 0.2
"""Suno's own code ends a phrase once the end is this likely. transformers has no default, and then Bark rambles."""


class Bark:
    def __init__(self, folder: Path, device: str, checkpoint: Callable[[], None]) -> None:
        library: Any = transformers
        dtype = torch.float16 if device == "cuda" else torch.float32
        # The whole processor would look for every speaker's files, in another repository of the hub.
        self._processor = library.BarkProcessor(library.AutoTokenizer.from_pretrained(folder, local_files_only=True))
        self._model = model = library.BarkModel.from_pretrained(folder, dtype=dtype, local_files_only=True).to(device)
        self.module: torch.nn.Module = model
        stages = model.semantic, model.coarse_acoustics, model.fine_acoustics
        for stage in stages:
            stage.layers[0].register_forward_pre_hook(lambda *_: checkpoint())
        # The stages run one after another.
        sizes = (stage.config.num_layers * stage.config.hidden_size * stage.config.block_size for stage in stages)
        self.cache_bytes: int = 2 * max(sizes) * dtype.itemsize

    def speak(self, text: str, speaker: Speaker, language: str, speed: float) -> Iterator[Samples]:
        """Bark tells the language from the text."""
        inputs = self._processor(_CUE.sub(lambda cue: f"[{cue[1].lower()}]", text), voice_preset=speaker)
        device = self._model.device
        wave = self._model.generate(
            inputs["input_ids"].to(device),
            attention_mask=inputs["attention_mask"].to(device),
            history_prompt={name: prompt.to(device) for name, prompt in inputs["history_prompt"].items()},
            min_eos_p=_END_PROBABILITY,
        )
        yield at_speed(wave[0].float().cpu().numpy(), self._model.generation_config.sample_rate, speed)

    def clone(self, recording: Samples) -> Speaker:
        raise NotImplementedError("Bark's encoder of speech was never published")
