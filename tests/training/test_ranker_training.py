import random
from dataclasses import replace

import numpy as np
import pytest

from hardwon import Config, Memory
from hardwon.lab.evaluation.encodings import Encoders
from hardwon.lab.evaluation.long_runs import LongRun, RecallQuestion, action_step, numbered
from hardwon.lab.training.ranker.problems import Case, Encoder, Problem, rewards
from hardwon.lab.training.ranker.run import best, fit
from hardwon.lab.training.ranker.settings import PRESETS, Settings
from hardwon.lab.training.ranker.start import starting_weights
from hardwon.memories.history.recall.graph import Graph
from hardwon.memories.history.recall.observations import Observation, Query
from hardwon.memories.history.recall.weights import FEATURES, Weights

NAMES = ["acme", "globex", "initech", "hooli", "umbrella", "wonka"]
QUICK = Settings(k=1, edge_updates=10, updates=40, draws=16, batch=16, rate=0.3)


def letters(texts):
    return [[text.count(letter) + 0.1 for letter in "aeioulnrst0123456789"] for text in texts]


def ledger(seed):
    """The total is on the step after the one that names the customer, where word search does not look."""
    draw, steps, questions = random.Random(seed), [], []
    for name in draw.sample(NAMES, len(NAMES)):
        total = f"total {draw.randrange(10**5)}"
        steps += [
            action_step("open", f"customer {name}", signals={"url": f"/{len(steps)}"}),
            action_step("expand", total),
        ]
        questions.append(
            RecallQuestion(
                query=f"{name} total",
                act=lambda read: read[0].observation if read else "",
                grade=lambda answer, total=total: float(answer == total),
            )
        )
    return LongRun("Check the ledger", numbered(steps), questions)


def prepared(seeds, settings=QUICK, embedder=None):
    encoder = Encoder(Encoders(embedder))
    cases = [encoder.case(ledger(seed)) for seed in seeds]
    return starting_weights(settings, encoder), cases


def shaken(weights):
    draw = np.random.default_rng(0)
    return weights.with_arrays({n: abs(a + draw.normal(0, 1, a.shape)) for n, a in weights.arrays.items()})


def rankings(graph, case):
    return [graph.rank(problem.query) for problem in case.problems]


@pytest.fixture
def torch(require):
    require("torch", "torch")
    return __import__("torch")


@pytest.mark.parametrize("embedder", [None, letters])
def test_training_starts_from_the_default_ranking(embedder):
    start, [case] = prepared([0], embedder=embedder)

    ours, theirs = (rankings(case.graph(weights), case) for weights in (start, Weights.untrained()))

    assert np.allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_graph_that_is_linked_again_is_the_one_that_adding_its_steps_gives(preset):
    start, [case] = prepared([0], PRESETS[preset], letters)
    weights = shaken(start) if preset == "default" else start
    grown = Graph(weights, case.task)
    for step in case.steps:
        grown.add(step)

    linked = case.graph(weights)

    assert np.allclose(linked.state()["text/chances"], grown.state()["text/chances"], atol=1e-4)
    assert np.allclose(rankings(linked, case), rankings(grown, case), atol=1e-4)


def test_of_several_starts_the_one_with_the_most_reward_is_kept():
    start, cases = prepared([0])
    features = start.arrays["features"].copy()
    features[:, FEATURES.index("words_before")] = 20
    apt = start.with_arrays({"features": features})

    assert best([start, apt, start], cases, 1) is apt


def test_recall_ranks_as_training_did(tmp_path):
    start, [case] = prepared([0], embedder=letters)
    (weights := shaken(start)).save(tmp_path / "ranker.npz")
    run = ledger(0)

    with Memory(tmp_path / "m.db", embedder=letters, config=Config(ranker="ranker.npz")) as memory:
        episode = memory.episode(run.task)
        for step in run.steps:
            episode.record(step.action, step.observation, signals=step.signals)
        recalled = [[(hit.step, hit.score) for hit in episode.recall(q.query)] for q in run.questions]

    assert np.allclose(recalled, rankings(case.graph(weights), case), atol=1e-4)


@pytest.mark.heavy
def test_a_batch_is_scored_as_each_of_its_queries_is(torch):
    from hardwon.lab.training.ranker.batches import gather
    from hardwon.memories.history.recall import scoring

    start, cases = prepared([0, 1], embedder=letters)
    weights, cases = shaken(start), [cases[0], Case(cases[1].steps[:7], cases[1].problems, cases[1].task)]
    [batch] = gather(weights, cases, 10)
    gates = {modality: nodes.chances > 0.5 for modality, nodes in batch.found.nodes.items()}

    together = batch.scores({n: torch.tensor(a) for n, a in weights.arrays.items()}, weights.shape, gates)

    found = [case.graph(weights).candidates(problem.query) for case in cases for problem in case.problems]
    for row, each in zip(together.softmax(1), found, strict=True):
        alone = np.exp(scoring.scores(weights.arrays, weights.shape, each))
        assert np.allclose(row[: len(alone)], alone, atol=1e-4)


@pytest.mark.heavy
def test_reward_teaches_the_ranker_and_a_reward_that_ignores_the_ranking_does_not(torch):
    (start, cases), (_, held_out) = prepared(range(8)), prepared(range(8, 14))
    draw = random.Random(0)
    blind = [
        replace(c, problems=[Problem(p.query, lambda _: draw.random()) for p in c.problems]) for c in cases
    ]

    before, after, chance = (
        np.mean(rewards(weights, held_out, 1))
        for weights in (start, fit(start, cases, QUICK), fit(start, blind, QUICK))
    )

    assert before < 0.1 and chance < 0.3 and after > 0.9


@pytest.mark.heavy
def test_a_seed_gives_the_same_weights_each_time(torch):
    start, cases = prepared(range(2))

    one, again, other = (fit(start, cases, replace(QUICK, updates=3, seed=seed)) for seed in (0, 0, 1))

    assert all(np.array_equal(one.arrays[name], again.arrays[name]) for name in one.arrays)
    assert not np.array_equal(one.arrays["features"], other.arrays["features"])


@pytest.mark.heavy
def test_stage_one_joins_like_steps_of_one_kind_of_action(torch):
    draw = random.Random(0)
    seen = [(draw.choice("ab"), draw.randrange(3)) for _ in range(60)]
    steps = [Observation(passages=("x",), action=a, vectors={"text": np.eye(3)[[n]]}) for a, n in seen]
    case = Case(steps, ())

    weights = fit(prepared([])[0], [case], Settings())

    state = case.graph(weights).state()
    later, slots = np.nonzero(state["text/chances"] > 0.5)
    assert len(later) > 2 * len(steps)
    assert all(seen[a] == seen[b] for a, b in zip(later, state["text/earlier"][later, slots], strict=True))


@pytest.mark.heavy
@pytest.mark.parametrize("rates", [(1.5, 0.3), (0.3, 1.5)])
def test_planted_decay_rates_are_recovered_from_equal_ones(torch, rates):
    """Every step fits the query alike, and only its age makes one likelier to be the useful one."""
    draw, same, modalities = random.Random(0), np.eye(2, dtype=np.float32)[0], ("text", "image")
    ages, cases = range(20), []
    for modality, rate in zip(modalities, rates, strict=True):
        useful = draw.choices(ages, [(1 + age) ** -rate for age in ages], k=300)
        problems = [
            Problem(Query("", {modality: same}), lambda s, a=a: float(s == (19 - a,))) for a in useful
        ]
        cases.append(Case([Observation(vectors={modality: same[None]})] * len(ages), problems))
    start = Weights.untrained().with_arrays({"decay": np.ones(3)})
    frozen = tuple(name for name in start.arrays if name != "decay")

    learned = fit(start, cases, Settings(k=1, updates=80, rounds=1, draws=256, rate=0.3, frozen=frozen))

    assert learned.arrays["decay"][:2] == pytest.approx(rates, abs=0.25)


@pytest.mark.heavy
def test_the_papers_preset_moves_its_edge_model_its_maps_and_its_decay_rates(torch, tmp_path):
    settings = replace(PRESETS["paper"], k=1, edge_updates=0, updates=6, rounds=1, edge_loss=0.0)
    start, cases = prepared(range(2), settings, letters)

    fit(start, cases, settings).save(tmp_path / "paper.npz")

    loaded = Weights.load(tmp_path / "paper.npz")
    assert start.arrays["decay"].tolist() == pytest.approx([0.11, 0.47, 0.23])
    for name in ("decay", "edge.1.weight", "edge.ends.text", "query.text"):
        assert not np.array_equal(loaded.arrays[name], start.arrays[name]), name
