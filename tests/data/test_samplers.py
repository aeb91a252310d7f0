import numpy as np
import pytest

import tfwpl
from tfwpl.batches.samplers import recombined_epoch


def epoch(y, **options):
    dataset = tfwpl.balanced_batches(np.arange(len(y)), y, **{"seed": 0, **options})
    return np.array([rows for rows, _ in dataset.as_numpy_iterator()])


def test_rare_positives_are_cycled_evenly():
    y = np.arange(1000) < 10
    batches = epoch(y)
    assert batches.shape == (16, 64)
    assert (y[batches].sum(axis=1) == 8).all()
    uses = np.bincount(batches.ravel())
    assert set(uses[:10]) == {12, 13}
    assert uses[10:].max() == 1


@pytest.mark.parametrize(("positives", "each_batch"), [(90, 9), (320, 32), (630, 63)])
def test_a_common_label_is_not_thinned(positives, each_batch):
    y = np.arange(640) < positives
    batches = epoch(y)
    assert sorted(batches.ravel()) == list(range(640))
    assert (y[batches].sum(axis=1) == each_batch).all()


def test_places_rotate_among_rare_labels():
    ids = np.repeat([0, 1, 2], [1270, 4, 6])
    for y in (ids, np.eye(3)[ids]):
        counts = np.eye(3)[ids][epoch(y)].sum(axis=1)
        assert counts[:, 1:].min() == 4


def test_each_pass_is_new_and_a_seed_repeats_them():
    def two_passes(seed):
        dataset = tfwpl.balanced_batches(np.arange(200), np.arange(200) < 5, seed=seed)
        assert len(dataset) == 4
        return [next(iter(dataset))[0].numpy().tolist() for _ in range(2)]

    first, second = two_passes(1)
    assert first != second
    assert two_passes(1) == [first, second] != two_passes(2)


def test_structures_texts_and_weights_stay_aligned():
    rows = np.arange(100)
    x = {"text": [str(n) for n in rows], "number": rows * 1.0}
    x, y, weights = next(iter(tfwpl.balanced_batches(x, rows < 3, sample_weight=rows)))
    assert (
        list(map(int, x["text"].numpy()))
        == x["number"].numpy().tolist()
        == weights.numpy().tolist()
    )
    assert (y == (weights < 3)).numpy().all()


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([0, 0, 0], {}, "no positives"),
        ([0, 1], {}, "same number"),
        ([0, 1, 0], {"batch_size": 8}, "room"),
        ([0, 2.5, 1], {}, "2.5"),
        ([0, np.nan, 1], {}, "nan"),
    ],
)
def test_bad_input(y, options, message):
    with pytest.raises(tfwpl.InputError, match=message):
        tfwpl.balanced_batches(np.zeros(3), y, **options)


def test_recombination_repeats_the_smaller_class_to_the_larger_one():
    rows = np.concatenate(recombined_epoch(np.arange(103) < 3, 64, np.random.default_rng(0)))
    assert np.bincount(rows).tolist() == [34, 33, 33] + [1] * 100
