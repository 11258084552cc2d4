"""The licence of each model's weights."""

UNKNOWN = "unknown"
MODEL_LICENCES = {"kokoro": "Apache-2.0", "piper": "per voice", "xtts": "CPML", "bark": "MIT"}
