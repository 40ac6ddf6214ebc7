"""Untrained retrievers for benchmarks/ranker.py. They score every step, and share no code with the graph."""

import functools
import math
import re
from collections import Counter
from itertools import chain

import numpy as np

WORDS = ("all words", "page words", "signal words")
COSINES = ("text", "signals", "image")
NEARNESS = tuple(f"{modality} {place}" for modality in COSINES for place in ("here", "before", "after"))
COLUMNS = (*WORDS, *COSINES, "log age", "age", *NEARNESS)
# Each may weigh these columns.
MIXES = {
    "BM25": WORDS,
    "Cosine": COSINES,
    "Hybrid": WORDS + COSINES,
    "Hybrid, decay by age": (*WORDS, *COSINES, "age"),
    "Hybrid, decay by log age": (*WORDS, *COSINES, "log age"),
}
# No baseline from the literature: the trained ranker's own terms without its graph, fitted by search.
CONTROL = {"Hybrid, decay and nearness": (*WORDS, *COSINES, "log age", *NEARNESS)}
_FACTORS = (-1, 0, 0.1, 0.3, 0.5, 0.7, 1.4, 2, 3, 10)


def tables(cases):
    """For each problem: the problem, and a row of COLUMNS for each step."""
    found = []
    for case in cases:
        pages, signals = [" ".join(s.passages) for s in case.steps], [s.signals for s in case.steps]
        texts = [f"{signal} {page}" for signal, page in zip(signals, pages, strict=True)]
        indexes, ages = list(map(_bm25, (texts, pages, signals))), np.arange(len(pages))[::-1]
        vectors = {m: np.array([s.vectors[m][0] for s in case.steps]) for m in case.steps[0].vectors}
        for problem in case.problems:
            query = problem.query
            columns = [scores / (scores.max() or 1) for scores in (index(query.text) for index in indexes)]
            cosines = [vectors[m] @ query.vectors[m] for m in COSINES]
            columns += [*cosines, -np.log1p(ages) / 10, -ages / 1000]
            for near in ((1.001 - each.max()) / (1.001 - each) for each in cosines):
                columns += [near, np.append(0, near[:-1]), np.append(near[1:], 0)]
            found.append((problem, np.stack(columns, 1)))
    return found


def rank(tables, mix, k=10):
    """For one table or a stack of them. Of equals, the newest."""
    scores = tables @ mix
    scores = -scores - 1e-12 * np.arange(scores.shape[-1])
    top = np.argpartition(scores, k)[..., :k]
    return np.take_along_axis(top, np.take_along_axis(scores, top, -1).argsort(), -1).tolist()


def tune(found, columns, k, draws=150):
    """Random search, then each weight in turn until none helps. It sees the rewards that training sees."""
    free, draw = np.isin(COLUMNS, columns), np.random.default_rng(0)
    tried = np.exp(draw.uniform(-3, 3, (draws, len(COLUMNS)))) * (draw.random((draws, len(COLUMNS))) < 0.8)
    groups = [[each for each in found if len(each[1]) == n] for n in {len(table) for _, table in found}]
    stacks = [np.stack([table[:, free] for _, table in group]) for group in groups]

    @functools.cache
    def score(mix):
        rankings = (ranking for stack in stacks for ranking in rank(stack, np.array(mix)[free], k))
        return np.mean([p.reward(tuple(r)) for (p, _), r in zip(chain(*groups), rankings, strict=True)])

    best, last = max(map(tuple, tried * free), key=score), None
    while best != last:
        last = best
        for n in np.flatnonzero(free):
            near = [(*best[:n], (best[n] or 0.1 * max(best)) * factor, *best[n + 1 :]) for factor in _FACTORS]
            best = max([best, *near], key=score)
    return np.array(best), score(best)


def _bm25(texts, k1=1.2, b=0.75):
    counts = list(map(_words, texts))
    lengths = np.array([count.total() for count in counts])
    damping = k1 * (1 - b + b * lengths / lengths.mean())

    def scores(query):
        total = np.zeros(len(counts))
        for word in _words(query):
            times = np.array([count.get(word, 0) for count in counts])
            holding = np.count_nonzero(times)
            total += math.log(1 + (len(counts) - holding + 0.5) / (holding + 0.5)) * times / (times + damping)
        return total

    return scores


@functools.cache
def _words(text):
    return Counter(re.findall(r"\w+", text.lower()))
