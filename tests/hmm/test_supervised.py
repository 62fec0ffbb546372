from itertools import product

import numpy as np
import pytest

from hmmfmri import InputError, SupervisedHMM, load

TOKENS = [["a", "a", "b"], ["b", "c"], ["a"]]
TAGS = [["X", "X", "Y"], ["Y", "X"], ["X"]]


def test_tables_equal_the_counts():
    model = SupervisedHMM(smoothing=0).fit(TOKENS, TAGS)
    assert (model.states_, model.vocabulary_) == (["X", "Y"], {"a": 0, "b": 1, "c": 2})
    np.testing.assert_allclose(model.startprob_, [2 / 3, 1 / 3])
    # Y ends the first sequence and opens the second, which is no Y-to-Y step.
    np.testing.assert_allclose(model.transmat_, [[1 / 2, 1 / 2], [1, 0]], atol=1e-12)
    np.testing.assert_allclose(model.endprob_, [2 / 4, 1 / 2])
    np.testing.assert_allclose(
        model.emissionprob_, [[3 / 4, 0, 1 / 4, 0], [0, 1, 0, 0]], atol=1e-12
    )
    by_hand = (2 / 3 * 3 / 4) * (1 / 4 * 1) * (1 / 2)
    assert model.log10_probability(["a", "b"], ["X", "Y"]) == pytest.approx(np.log10(by_hand))


@pytest.mark.parametrize("threshold", [{"min_count": 2}, {"coverage": 0.8}])
def test_rare_tokens_pool_as_unknown(threshold):
    model = SupervisedHMM(smoothing=1, **threshold).fit(TOKENS, TAGS)
    assert list(model.vocabulary_) == ["a", "b"]
    np.testing.assert_allclose(model.emissionprob_, [[4 / 7, 1 / 7, 2 / 7], [1 / 5, 3 / 5, 1 / 5]])
    np.testing.assert_allclose(model.transmat_, [[2 / 4, 2 / 4], [2 / 3, 1 / 3]])
    assert model.score([["c", "b"]]) == model.score([["never seen", "b"]])


def test_decoding_equals_enumeration():
    model, tokens = SupervisedHMM().fit(TOKENS, TAGS), ["b", "a", "?", "b", "c"]
    paths = list(map(list, product("XY", repeat=5)))
    scores = np.array([model.log10_probability(tokens, path) for path in paths])
    assert model.predict([tokens]) == [paths[scores.argmax()]]
    assert model.score([tokens]) == pytest.approx(np.log((10**scores).sum()))


@pytest.mark.parametrize("smoothing", [0, 0.5])
def test_a_long_sequence_with_unseen_tokens_decodes(smoothing):
    tags = (np.arange(100_000) // 50 % 3).tolist()
    tokens = [1000 * tag + index % 400 for index, tag in enumerate(tags)]
    model = SupervisedHMM(smoothing=smoothing).fit([tokens], [tags])
    tokens[25::50] = ["new"] * 2000
    assert model.predict([tokens]) == [tags]


def test_channels_missing_tokens_and_untagged_frames():
    run = np.array([[0, 1], [0, -1], [1, 0], [1, 1], [0, 0]])
    model = SupervisedHMM(smoothing=0).fit([run], [["X", "X", "Y", None, "X"]])
    expected = [[[1, 0, 0], [0, 1, 0]], [[1 / 2, 1 / 2, 0], [1, 0, 0]]]
    np.testing.assert_allclose(model.emissionprob_, expected, atol=1e-12)
    np.testing.assert_allclose(model.transmat_[0], [1 / 2, 1 / 2])
    assert model.predict_framewise([run[:3]]) == [["X", "X", "Y"]]


def test_saving_keeps_the_types_of_tokens_and_tags(tmp_path):
    model = SupervisedHMM().fit([[1, "1", 1, 2]], [[0, "0", 0, 0]])
    model.save(tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    np.testing.assert_equal(vars(loaded), vars(model))
    assert loaded.predict([[1, "1", 1]]) == model.predict([[1, "1", 1]])
    assert loaded.sample(20, 0) == model.sample(20, 0)


def test_a_split_keeps_sequences_whole_and_with_their_tags():
    sequences, tags = [[index] for index in range(10)], [[-index] for index in range(10)]
    train, test, train_tags, test_tags = SupervisedHMM.split(sequences, tags, 0.3, 0)
    assert (len(test), sorted(train + test)) == (3, sequences)
    assert [[-each[0]] for each in train + test] == train_tags + test_tags


@pytest.mark.parametrize(
    ("sequences", "tags", "cause"),
    [
        ([["a"]], [["X", "Y"]], "1 tokens but 2 tags"),
        ([["a"]], [], "1 sequences but 0"),
        (["a", "b"], [["X"], ["Y"]], "list of one or more"),
        ([["a"]], [[None]], "No frame has a tag"),
        ([[0.5]], [["X"]], "str or int"),
    ],
)
def test_wrong_input_gets_a_clear_error(sequences, tags, cause):
    with pytest.raises(InputError, match=cause):
        SupervisedHMM().fit(sequences, tags)
