"""From text as it arrives to phrases and phonemes."""
