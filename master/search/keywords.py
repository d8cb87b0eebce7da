"""The words that describe one page."""

import math
import warnings
from collections import Counter

from common.messages.api import Keyword
from common.page import Fields
from common.text.scan import is_unspaced, tokens
from common.text.words import FUNCTION_WORDS, fold, stem_key
from master.search import dictionary
from master.search.chinese import HAN_RUN
from master.search.lexicon import Lexicon

MAX_KEYWORDS = 20
# jieba's tagger is slow, so the opening of a long page stands for all of it.
MAX_CHARS = 50_000
MAX_HAN_CHARS = 4000
TITLE_COUNT = 3


def keywords_of(fields: Fields, lexicon: Lexicon) -> list[Keyword]:
    """Weigh Chinese words by TextRank and others by TF-IDF, each by its share of the page."""
    text = f"{fields.title}\n" * TITLE_COUNT + fields.text[:MAX_CHARS]
    spaced = [
        fold(text[start:end]) for start, end, _ in tokens(text) if not is_unspaced(text[start])
    ]
    runs = HAN_RUN.findall(text)
    chinese = _text_rank(fold("，".join(runs)[:MAX_HAN_CHARS])) if runs else {}
    weights: dict[str, float] = {}
    for own, size in (_tf_idf(spaced, lexicon), len(spaced)), (chinese, sum(map(len, runs)) / 2):
        most = max(own.values(), default=0)
        weights |= {word: size * weight / most for word, weight in own.items()}
    best = sorted(weights.items(), key=lambda item: (-item[1], item[0]))[:MAX_KEYWORDS]
    return [Keyword(word, round(weight / best[0][1], 4)) for word, weight in best]


def _tf_idf(words: list[str], lexicon: Lexicon) -> dict[str, float]:
    spellings: dict[int, Counter[str]] = {}
    for word, count in Counter(words).items():
        if len(word) > 1 and not word[0].isdigit() and word not in FUNCTION_WORDS:
            spellings.setdefault(stem_key(word), Counter())[word] = count
    return {
        counts.most_common(1)[0][0]: math.sqrt(counts.total())
        * lexicon.rarity(lexicon.pages_with(key))
        for key, counts in spellings.items()
    }


def _text_rank(text: str) -> dict[str, float]:
    dictionary.load()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from jieba.analyse import textrank
    ranked = textrank(text, MAX_KEYWORDS, withWeight=True)
    return {word: weight for word, weight in ranked if weight > 0}
