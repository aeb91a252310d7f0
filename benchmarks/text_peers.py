"""Other text classifiers. Each returns its test scores, with settings chosen on validation texts.

As tfwpl's linear branch does, the cheap ones then learn from the validation texts too.
"""

import copy
import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from joblib import parallel_config
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import FeatureUnion, make_union
from sklearn.svm import LinearSVC

from tfwpl.data.splits import Splits
from tfwpl.decisions.figures import macro_average_precision
from tfwpl.devices import resolve_precision
from tfwpl.models.encoder.head import fit_head
from tfwpl.models.encoder.hub import choose_source
from tfwpl.rows import Rows
from tfwpl.text.words import as_tensor, split_words


def words_and_characters() -> FeatureUnion:
    shared = {"sublinear_tf": True, "min_df": 2, "dtype": np.float32}
    return make_union(
        TfidfVectorizer(ngram_range=(1, 2), **shared),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), **shared),
    )


def _linear_scores(model: Any, strength: float, x: Any, y: np.ndarray, asked: Any) -> np.ndarray:
    each_label = OneVsRestClassifier(clone(model).set_params(C=strength), n_jobs=-1)
    x.sum_duplicates()  # Or each thread would sort the shared matrix in place.
    with (
        parallel_config("threading"),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        return each_label.fit(x, y).decision_function(asked).reshape(-1, y.shape[1])


def search_strength(
    model: Any, strengths: Iterable[float], x: Any, splits: Splits
) -> tuple[float, float]:
    """The best validation AP, and its C. `x` has the training rows, then the validation rows."""
    count, found = len(splits.train), []
    for strength in strengths:
        scores = _linear_scores(model, strength, x[:count], splits.train.targets, x[count:])
        found.append((macro_average_precision(splits.validation.targets, scores), strength))
    return max(found)


def svm(splits: Splits) -> np.ndarray:
    tfidf, model = words_and_characters(), LinearSVC(random_state=0)
    x = tfidf.fit_transform(splits.seen.texts)
    _, strength = search_strength(model, (0.1, 0.3, 1.0), x, splits)
    asked = tfidf.transform(splits.test.texts)
    return _linear_scores(model, strength, x, splits.seen.targets, asked)


def tokenised(texts: list[str]) -> list[str]:
    return [b" ".join(words).decode() for words in split_words(as_tensor(texts)).numpy()]


def train_fasttext(train: Rows, options: dict[str, Any]) -> Any:
    import fasttext

    # fastText skips a line with no label, so texts with none of ours get one of their own.
    tags = [
        " ".join(f"__label__{n}" for n in np.flatnonzero(row)) or "__label__-1"
        for row in train.targets
    ]
    rows = [f"{tag} {line}\n" for tag, line in zip(tags, tokenised(train.texts), strict=True)]
    loss = "softmax" if train.targets.sum(axis=1).max() == 1 else "ova"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "train.txt")
        path.write_text("".join(rows[n] for n in np.random.default_rng(0).permutation(len(rows))))
        # 12 threads is its command's default. With 1, runs sometimes stop on a NaN.
        return fasttext.train_supervised(str(path), loss=loss, thread=12, verbose=0, **options)


def _fasttext_scores(train: Rows, asked: list[str], options: dict[str, Any]) -> np.ndarray:
    model = train_fasttext(train, options)
    answers = zip(*model.predict(tokenised(asked), k=-1, threshold=-1.0), strict=True)
    by_tag = [dict(zip(*answer, strict=True)) for answer in answers]
    return np.array(
        [[row[f"__label__{n}"] for n in range(train.targets.shape[1])] for row in by_tag]
    )


def fast_text(splits: Splits) -> np.ndarray:
    def precision(options: dict[str, Any]) -> float:
        scores = _fasttext_scores(splits.train, splits.validation.texts, options)
        return macro_average_precision(splits.validation.targets, scores)

    grid = [
        {"epoch": epochs, "lr": 0.5, "wordNgrams": longest, "bucket": 500_000, "dim": 50}
        for epochs, longest in ((10, 1), (50, 1), (50, 2))
    ]
    return _fasttext_scores(splits.seen, splits.test.texts, max(grid, key=precision))


class TorchTuner:
    """A transformers model in PyTorch, with tfwpl's recipe, frozen parts and precision."""

    def __init__(
        self, name: str, train: Rows, layers: int | None, steps: int, precision: str = "auto"
    ) -> None:
        import torch
        import transformers

        torch.manual_seed(0)
        self._halved = resolve_precision(precision, dense=True) == "mixed_bfloat16"
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self._model, self._train = transformers.AutoModel.from_pretrained(name), train
        self._model.requires_grad_(False)
        top = self._model.encoder.layer[-(layers or 0) :].requires_grad_(True)
        self.head = torch.nn.Linear(self._model.config.hidden_size, train.targets.shape[1])
        self.softmax = bool(train.targets.sum(axis=1).max() == 1)
        self._weights = [*top.parameters(), *self.head.parameters()]
        groups = [{"params": top.parameters()}, {"params": self.head.parameters(), "lr": 1e-2}]
        self._optimizer = torch.optim.AdamW(groups, 1e-4, fused=True)
        self._schedule = transformers.get_linear_schedule_with_warmup(
            self._optimizer, steps // 10, steps
        )

    def _vectors(self, texts: list[str]) -> Any:
        import torch

        batch = self._tokenizer(
            texts, padding=True, truncation=True, max_length=256, return_tensors="pt"
        )
        tokens = self._model(**batch).last_hidden_state * batch["attention_mask"][..., None]
        return torch.nn.functional.normalize(tokens.sum(1))

    def vectors(self, texts: list[str]) -> Any:
        import torch

        order = np.argsort(list(map(len, texts)))
        with torch.no_grad():
            parts = [
                self._vectors([texts[n] for n in rows])
                for rows in np.array_split(order, len(texts) // 64 + 1)
            ]
        return torch.cat(parts)[np.argsort(order)]

    def _log_totals(self, logits: Any) -> Any:
        import torch.nn.functional as f

        return f.softplus(logits.logsumexp(1, keepdim=True) if self.softmax else logits)

    def step(self, rows: np.ndarray) -> float:
        import torch

        with torch.autocast("cpu", torch.bfloat16, self._halved):
            vectors = self._vectors([self._train.texts[row] for row in rows])
        logits = self.head(vectors.float())
        loss = (
            self._log_totals(logits).sum() - logits[torch.tensor(self._train.targets[rows])].sum()
        )
        (loss / len(rows)).backward()
        torch.nn.utils.clip_grad_norm_(self._weights, 1.0)
        self._optimizer.step()
        self._schedule.step()
        self._optimizer.zero_grad()
        return loss.item()

    def scores(self, texts: list[str]) -> np.ndarray:
        logits = self.head(self.vectors(texts)).detach().double()
        return (logits - self._log_totals(logits)).numpy()


def transformers_fine_tune(splits: Splits, epochs: int = 3) -> np.ndarray:
    """All layers of the encoder that tfwpl would choose, on batches of like lengths."""
    import torch
    from transformers.trainer_pt_utils import get_length_grouped_indices

    train, steps = splits.train, (len(splits.train) + 63) // 64
    tuner = TorchTuner(choose_source("auto", train.texts).name, train, None, epochs * steps)
    kernel, bias, _ = fit_head(
        tuner.vectors(train.texts).numpy(), train.targets, train.loss_weights, tuner.softmax
    )
    tuner.head.load_state_dict({"weight": torch.tensor(kernel.T), "bias": torch.tensor(bias)})
    highest = 0.0
    for epoch in range(epochs):
        order = np.array(get_length_grouped_indices(list(map(len, train.texts)), 64))
        for batch in np.random.default_rng(epoch).permutation(steps):
            tuner.step(order[64 * batch : 64 * (batch + 1)])
        precision = macro_average_precision(
            splits.validation.targets, tuner.scores(splits.validation.texts)
        )
        if precision > highest:
            highest, best = precision, copy.deepcopy(tuner)
    return best.scores(splits.test.texts)
