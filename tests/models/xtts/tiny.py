"""A seeded XTTS with one small layer, saved in the layout of coqui/XTTS-v2. It makes noise, not speech."""

import string

MAX_AUDIO_TOKENS = 48
SPEAKERS = ("Claribel Dervla", "Alma María")
_WIDTH = 32


def write_xtts(folder):
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers
    from TTS.tts.configs.xtts_config import XttsArgs, XttsConfig
    from TTS.tts.models import xtts

    torch.manual_seed(0)
    special = ["[STOP]", "[UNK]", "[SPACE]", "[START]", "[en]", "[de]", "[zh-cn]"]
    symbols = [*special, *string.ascii_lowercase, *".,!?'"]
    tokenizer = Tokenizer(models.BPE({symbol: n for n, symbol in enumerate(symbols)}, [], unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.add_special_tokens(special)
    folder.mkdir(parents=True)
    tokenizer.save(str(folder / "vocab.json"))

    sizes = XttsArgs(
        gpt_layers=1,
        gpt_n_model_channels=_WIDTH,
        gpt_n_heads=2,
        gpt_max_audio_tokens=MAX_AUDIO_TOKENS,
        gpt_number_text_tokens=len(symbols),
        gpt_num_audio_tokens=1026,
        gpt_start_audio_token=1024,
        gpt_stop_audio_token=1025,
        gpt_use_perceiver_resampler=True,
        decoder_input_dim=_WIDTH,
    )
    # With one candidate for each token, an utterance is the same every time.
    config = XttsConfig(model_args=sizes, top_k=1, gpt_cond_len=30, gpt_cond_chunk_len=4, max_ref_len=30)
    config.save_json(folder / "config.json")
    # The published checkpoint holds its config as objects, which the library would save over.
    weights = xtts.Xtts(config).state_dict()
    weights["gpt.mel_head.bias"][sizes.gpt_stop_audio_token] = -100  # It speaks for as long as it may.
    with xtts._legacy_safe_globals():
        torch.save({"model": weights, "config": config}, folder / "model.pth")
    speakers = {
        name: {"gpt_cond_latent": torch.randn(1, 32, _WIDTH), "speaker_embedding": torch.randn(1, 512, 1) / 20}
        for name in SPEAKERS
    }
    torch.save(speakers, folder / "speakers_xtts.pth")
