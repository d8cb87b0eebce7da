"""The compact dictionary against the one that jieba builds for itself."""

import random

import pytest

from master.search import dictionary


@pytest.fixture(scope="module")
def both():
    ours = dictionary.load()
    theirs = type(ours)()
    theirs.FREQ, theirs.total = theirs.gen_pfdict(theirs.get_dict_file())
    theirs.initialized = True
    return ours, theirs


def test_every_word_and_beginning_has_its_count_and_nothing_else_has_one(both):
    ours, theirs = both
    assert ours.total == theirs.total
    assert all(ours.FREQ.get(word) == count for word, count in theirs.FREQ.items())
    chance, words = random.Random(1), list(theirs.FREQ)
    for text in [
        "!",
        "\U000323af",
        *("".join(chance.sample(words, 2))[1:5] for _ in range(20_000)),
    ]:
        assert ours.FREQ.get(text) == theirs.FREQ.get(text)


def test_text_is_cut_and_words_are_completed_as_by_jieba(both):
    ours, theirs = both
    chance, words = random.Random(2), [word for word, count in theirs.FREQ.items() if count]
    for _ in range(500):
        text = "".join(chance.sample(words, 4))[1:]
        assert ours.lcut(text) == theirs.lcut(text)
    for word in chance.sample(words, 30):
        start = word[: chance.randint(1, 2)]
        expected = {other: theirs.FREQ[other] for other in words if other.startswith(start)}
        assert ours.FREQ.starting_with(start) == expected
