"""A BERT of random weights in Hugging Face's layout, and a plain NumPy BERT to check against."""

import json
import string

import numpy as np
import safetensors.numpy
from scipy import special

from tests.support import ROOT, ticket_rows

# One for each architecture, which tests/programs/tiny_encoders.py wrote.
SAVED = ROOT / "tests/fixtures/tiny-encoders"
ARCHITECTURES = sorted(folder.name for folder in SAVED.iterdir() if folder.is_dir())
AWKWARD_TEXTS = json.loads((SAVED / "texts.json").read_text())

WIDTH, HEADS, INNER, DEPTH, POSITIONS = 16, 2, 24, 2, 48
WORDS = sorted({word for _, text, _ in ticket_rows()[1:] for word in text.split()})
LETTERS = [mark + letter for mark in ("", "##") for letter in string.ascii_lowercase]
VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "##ed", "!", *WORDS, *LETTERS]


def random_weights():
    rng = np.random.default_rng(0)
    sizes = {"word": len(VOCABULARY), "position": POSITIONS, "token_type": 2}
    weights = {
        f"embeddings.{name}_embeddings.weight": rng.normal(0, 0.2, (size, WIDTH))
        for name, size in sizes.items()
    }
    weights["embeddings.word_embeddings.weight"] *= 5
    parts = {f"attention.self.{name}": (WIDTH, WIDTH) for name in ("query", "key", "value")}
    parts |= {"attention.output.dense": (WIDTH, WIDTH), "attention.output.LayerNorm": (WIDTH,)}
    parts |= {"intermediate.dense": (INNER, WIDTH), "output.dense": (WIDTH, INNER)}
    parts |= {"output.LayerNorm": (WIDTH,)}
    shapes = {f"encoder.layer.{n}.{name}": parts[name] for n in range(DEPTH) for name in parts}
    for name, shape in {"embeddings.LayerNorm": (WIDTH,), **shapes}.items():
        weights[f"{name}.weight"] = rng.normal("LayerNorm" in name, 0.2, shape)
        weights[f"{name}.bias"] = rng.normal(0, 0.1, shape[0])
    return {name: np.float32(np.float16(value)) for name, value in weights.items()}


def write_encoder(folder, sentencepiece=False, weights=None, **changes):
    folder.mkdir(exist_ok=True)
    config = {
        "model_type": "bert",
        "vocab_size": len(VOCABULARY),
        "max_position_embeddings": POSITIONS,
        "num_hidden_layers": DEPTH,
        "hidden_size": WIDTH,
        "num_attention_heads": HEADS,
        "intermediate_size": INNER,
    }
    (folder / "config.json").write_text(json.dumps(config | changes))
    (folder / "README.md").write_text("---\nlicense: mit\n---\n")
    safetensors.numpy.save_file(weights or random_weights(), folder / "model.safetensors")
    if sentencepiece:  # Trained on the made-up tickets, with 70 pieces.
        model = (ROOT / "tests/fixtures/tickets.sentencepiece").read_bytes()
        (folder / "sentencepiece.bpe.model").write_bytes(model)
    else:
        (folder / "vocab.txt").write_text("\n".join(VOCABULARY) + "\n")
    return folder


def reference_vector(pieces):
    """One text's mean token vector, of length 1."""
    weights = {name: np.float64(value) for name, value in random_weights().items()}

    def dense(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(name, x):
        x = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    rows = {"word": list(map(VOCABULARY.index, pieces)), "position": range(len(pieces))}
    rows["token_type"] = [0]
    x = norm("embeddings", sum(weights[f"embeddings.{n}_embeddings.weight"][rows[n]] for n in rows))
    for layer in (f"encoder.layer.{n}" for n in range(DEPTH)):
        parts = (dense(f"{layer}.attention.self.{name}", x) for name in ("query", "key", "value"))
        heads = [
            special.softmax(query @ key.T / (WIDTH / HEADS) ** 0.5, axis=1) @ value
            for query, key, value in zip(*(np.hsplit(part, HEADS) for part in parts), strict=True)
        ]
        merged = dense(f"{layer}.attention.output.dense", np.hstack(heads))
        x = norm(f"{layer}.attention.output", x + merged)
        inner = dense(f"{layer}.intermediate.dense", x)
        x = norm(f"{layer}.output", x + dense(f"{layer}.output.dense", inner * special.ndtr(inner)))
    return x.sum(0) / np.linalg.norm(x.sum(0))
