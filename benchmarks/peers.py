"""Test figures of a TF-IDF linear SVM and of fastText, on the splits that `tfwpl train` uses."""

import tempfile
from pathlib import Path

import fasttext
import numpy as np

import tfwpl
from tfwpl.data.splits import Splits
from tfwpl.decisions.figures import summarise
from tfwpl.decisions.pooling import pooled_thresholds
from tfwpl.text.words import as_tensor, split_words
from tfwpl.training.fit import fit
from tfwpl.training.settings import make_settings


def svm_scores(splits: Splits) -> tuple[np.ndarray, np.ndarray]:
    parts = fit(splits, make_settings(branches="svm", softmax=False)).held_out
    return parts["validation"].scores, parts["test"].scores


def lines(texts: list[str]) -> list[str]:
    return [b" ".join(words).decode() for words in split_words(as_tensor(texts)).numpy()]


def fasttext_scores(splits: Splits) -> tuple[np.ndarray, np.ndarray]:
    # fastText skips a line with no label, so texts with none of ours get one of their own.
    tags = [
        " ".join(f"__label__{n}" for n in np.flatnonzero(row)) or "__label__-1"
        for row in splits.train.targets
    ]
    rows = [f"{tag} {line}\n" for tag, line in zip(tags, lines(splits.train.texts), strict=True)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "train.txt")
        path.write_text("".join(rows[n] for n in np.random.default_rng(0).permutation(len(rows))))
        # 12 threads is its command's default. With 1, runs sometimes stop on a NaN.
        model = fasttext.train_supervised(
            str(path), loss="ova", epoch=50, lr=0.5, thread=12, verbose=0
        )

    def scores(texts: list[str]) -> np.ndarray:
        answers = zip(*model.predict(lines(texts), k=-1, threshold=-1.0), strict=True)
        by_tag = [dict(zip(*answer, strict=True)) for answer in answers]
        return np.array(
            [[row[f"__label__{n}"] for n in range(len(splits.labels))] for row in by_tag]
        )

    return scores(splits.validation.texts), scores(splits.test.texts)


if __name__ == "__main__":
    for corpus in ("reuters", "20newsgroups"):
        splits = tfwpl.data.split_corpus(tfwpl.data.load_corpus(corpus))
        for peer in (svm_scores, fasttext_scores):
            validation, test = peer(splits)
            for choose in (tfwpl.best_threshold, pooled_thresholds):
                cuts = np.ravel(choose(splits.validation.targets, validation)).tolist()
                macro = summarise(splits.labels, splits.test.targets, test, cuts)["macro"]
                figures = {name: round(value, 3) for name, value in macro.items()}
                print(corpus, peer.__name__, choose.__name__, figures, flush=True)
