import math
from dataclasses import replace

import numpy as np

from hardwon.memories.history.recall.graph import Graph
from hardwon.memories.history.recall.observations import Observation, Query
from hardwon.memories.history.recall.rows import unit
from hardwon.memories.history.recall.tree import Tree
from hardwon.memories.history.recall.weights import Shape, Weights


def clustered(count, seed=0):
    random = np.random.default_rng(seed)
    centres = random.normal(size=(60, 32))
    return unit(centres[random.integers(60, size=count)] + random.normal(0, 0.3, (count, 32))).astype("f4")


def test_the_hierarchy_stays_shallow_and_loses_no_row_even_among_equal_vectors():
    tree, vector = Tree(leaf=8, branching=8), clustered(1)[0]
    for _ in range(1000):
        tree.add(vector)
    assert tree.depth <= math.log2(1000)
    assert sorted(tree.search(vector, reach=10**6)[0]) == list(range(1000))


def test_the_hierarchy_finds_the_nearest_among_a_bounded_number():
    tree, (*rows,) = Tree(leaf=32, branching=16), clustered(3050)
    for vector in rows[:3000]:
        tree.add(vector)
    found = 0
    for query in rows[3000:]:
        members, _ = tree.search(query, reach=200)
        assert len(members) < 200 + 32
        found += np.isin(np.argsort(np.array(rows[:3000]) @ query)[-10:], members).sum()
    assert found >= 0.95 * 500


def grown(shape, vectors):
    graph = Graph(replace(Weights.untrained(), shape=shape))
    for n, vector in enumerate(vectors):
        graph.add(
            Observation(
                passages=(f"page{n % 40} line{n % 40}",), place=str(n % 40), vectors={"text": [vector]}
            )
        )
    return graph


def test_edges_are_few_and_lead_only_to_earlier_steps():
    earlier = grown(Shape(edges=3), clustered(200)).state()["text/earlier"]
    assert earlier.shape == (200, 3) and (earlier < np.arange(200)[:, None]).all()
    assert all(n - 40 in earlier[n] for n in range(40, 200))  # its last visit


def test_a_query_scores_few_steps_and_ranks_as_a_flat_scan_does():
    vectors = clustered(1001)
    graph, query = grown(Shape(reach=256, leaf=32), vectors[:1000]), Query("page7", {"text": vectors[1000]})
    flat = grown(Shape(reach=None), [])
    flat.restore(graph.state())
    assert len(graph.candidates(query).steps) < 300
    assert [step for step, _ in graph.rank(query)] == [step for step, _ in flat.rank(query)]
