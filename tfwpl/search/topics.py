"""Each text's place among a pile's main topics, by latent semantic analysis."""

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

_TOPICS, _MOST_TEXTS, _MOST_TERMS, _TEXTS_A_PART = 100, 10_000, 50_000, 10_000


def topic_vectors(terms: sparse.csr_array) -> np.ndarray:
    """Unit vectors around their mean. Texts that share no word are near if their words co-occur."""
    sample = terms[np.random.default_rng(0).permutation(terms.shape[0])[:_MOST_TEXTS]]
    having = np.bincount(sample.indices, minlength=terms.shape[1])
    common = np.sort(np.argsort(-having, kind="stable")[:_MOST_TERMS])
    if not len(common := common[having[common] > 0]):
        return np.zeros((terms.shape[0], 1), np.float32)
    _, strengths, topics = randomized_svd(sample[:, common], _TOPICS, n_iter=4, random_state=0)
    parts = (terms[n : n + _TEXTS_A_PART] for n in range(0, terms.shape[0], _TEXTS_A_PART))
    projection = np.ascontiguousarray(topics.T * strengths)
    vectors = np.vstack([part[:, common] @ projection for part in parts])
    return normalize(vectors - vectors.mean(axis=0), copy=False)
