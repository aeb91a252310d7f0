"""Prints tests/fixtures/real-tokenizers.json: transformers' tokens for the tiny models' texts."""

import json
from pathlib import Path

import transformers

NAMES = [
    "sentence-transformers/all-mpnet-base-v2",
    "distilbert/distilbert-base-uncased",
    "FacebookAI/roberta-base",
    "answerdotai/ModernBERT-base",
]
TEXTS = json.loads((Path(__file__).parents[1] / "fixtures/tiny-encoders/texts.json").read_text())

found = {}
for name in NAMES:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    found[name] = tokenizer(TEXTS, truncation=True, max_length=64)["input_ids"]
print(json.dumps(found))
