"""The linear model that a CNN has to beat."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import average_precision_score
from sklearn.svm import LinearSVC

from tfwpl.data.splits import Splits
from tfwpl.text.words import as_tensor, split_words

_STRENGTHS = (0.1, 1.0, 10.0)


def _words(texts: list[str]) -> list[list[bytes]]:
    chunks = (texts[start : start + 1024] for start in range(0, len(texts), 1024))
    return [list(words) for chunk in chunks for words in split_words(as_tensor(chunk)).numpy()]


def svm_scores(splits: Splits) -> tuple[np.ndarray, np.ndarray]:
    """Validation and test scores of a balanced linear SVM on the whole texts' TF-IDF.

    It has the CNN's tokenizer, and its C is chosen on validation data.
    """
    vectorizer = TfidfVectorizer(analyzer=list, sublinear_tf=True)
    train = vectorizer.fit_transform(_words(splits.train.texts))
    held_out = [
        vectorizer.transform(_words(part.texts)) for part in (splits.validation, splits.test)
    ]

    def scores_at(strength: float) -> tuple[np.ndarray, np.ndarray]:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            models = [
                LinearSVC(C=strength, class_weight="balanced", random_state=0).fit(train, truth)
                for truth in splits.train.targets.T
            ]
        validation, test = (
            np.stack([m.decision_function(x) for m in models], axis=1) for x in held_out
        )
        return validation, test

    def quality(scores: tuple[np.ndarray, np.ndarray]) -> float:
        return float(
            np.mean(list(map(average_precision_score, splits.validation.targets.T, scores[0].T)))
        )

    return max(map(scores_at, _STRENGTHS), key=quality)
