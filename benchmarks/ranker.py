"""Train the ranker, and measure it against baselines, ablations and other tracks.

Usage: python benchmarks/ranker.py [--quick] [--seeds N] [main ablations transfer linked]

It needs the miniwob, local and torch extras. Rankings are kept in results/ranker/ as they finish, so
delete that folder after a change. --quick takes a tenth of the runs, and shows only that the script works.
"""

import argparse
import functools
import gzip
import json
import random
from collections import defaultdict
from contextlib import closing
from dataclasses import replace

import numpy as np
import ranker_baselines as baselines
from common import DATA, RESULTS

from hardwon.lab.evaluation.encodings import Encoders
from hardwon.lab.evaluation.long_runs import LongRun, RecallQuestion, action_step, numbered
from hardwon.lab.evaluation.ranking import ranking_scores
from hardwon.lab.evaluation.statistics import paired_delta
from hardwon.lab.evaluation.suites import miniwob
from hardwon.lab.evaluation.suites.longmemeval_runs import LongMemEvalRuns
from hardwon.lab.evaluation.suites.miniwob import histories
from hardwon.lab.evaluation.suites.webshop.history import WebshopHistory
from hardwon.lab.training.ranker import run as training
from hardwon.lab.training.ranker.problems import Encoder, rewards
from hardwon.lab.training.ranker.settings import Settings
from hardwon.lab.training.ranker.start import starting_weights
from hardwon.memories.history.recall.weights import LINKS, Shape, Weights

K = miniwob.MiniWoB.k
SUITES = {
    "miniwob": functools.partial(miniwob.MiniWoB, None),
    "webshop": functools.partial(WebshopHistory, DATA / "webshop"),
    "longmemeval": functools.partial(LongMemEvalRuns, DATA / "longmemeval"),
}
SCORED = {"miniwob": "test", "webshop": "test", "longmemeval": "dev"}  # `hardwon eval` scores its test
ENCODERS = {"minilm": "local", "none": None}  # images are compared by their thumbnails


@functools.cache
def runs(suite, split):
    opened = SUITES[suite](split)
    return [opened.run(task) for task in opened.tasks()[:: 10 if OPTIONS.quick else 1]]


@functools.cache
def encoder(name):
    return Encoder(Encoders.named(ENCODERS[name], None, keep=True))


@functools.cache
def cases(suite, split, encoders="minilm"):
    return list(map(encoder(encoders).case, runs(suite, split)))


def posed(split="test", suite="miniwob"):
    return [(run, question) for run in runs(suite, split) for question in run.questions]


def saved(name, suffix):
    folder = RESULTS / ("ranker-quick" if OPTIONS.quick else "ranker")
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{name}{suffix}"


def kept(name, work):
    if not (file := saved(name, ".json")).exists():
        file.write_text(json.dumps(work()))
    return json.loads(file.read_text())


def trained(name, seed, encoders="minilm", data=None, change=lambda weights: weights, **settings):
    if not (file := saved(f"{name} {seed}", ".npz")).exists():
        given = data() if data else cases("miniwob", "train", encoders)
        settings = Settings(**{"k": K, "seed": seed} | ({"updates": 4} if OPTIONS.quick else {}) | settings)
        training.fit(change(starting_weights(settings, encoder(encoders))), given, settings).save(file)
    return Weights.load(file)


def ranked(name, weights, split="test", suite="miniwob", encoders="minilm"):
    def work():
        given = cases(suite, split, encoders)
        given = map(training.as_untrained, given) if weights.encoders is None else given
        graphs = ((case.graph(weights), case) for case in given)
        return [[hit.step for hit in g.rank(p.query, 10)] for g, case in graphs for p in case.problems]

    return kept(f"{name} on {suite} {split}", work)


def seeded(name, seeds, encoders="minilm", **how):
    return [ranked(f"{name} {s}", trained(name, s, encoders, **how), encoders=encoders) for s in range(seeds)]


def successes(seeds, split="test", suite="miniwob"):
    """By seed and question."""
    asked = posed(split, suite)
    return np.array([[run.reward(q, r[:K]) for (run, q), r in zip(asked, s, strict=True)] for s in seeds])


def gain(before, after, only=lambda run, question: True):
    """Paired by run, since a run's questions are not independent."""
    by_run = defaultdict(list)
    for (run, question), *pair in zip(posed(), before.mean(0), after.mean(0), strict=True):
        if only(run, question):
            by_run[id(run)].append(pair)
    delta = paired_delta(*np.array([np.mean(pairs, 0) for pairs in by_run.values()]).T.tolist())
    return f"{100 * delta.mean:+.1f} ({100 * delta.low:+.1f} to {100 * delta.high:+.1f})"


def row(*cells):
    print(
        "|", " | ".join(f"{100 * c:.1f}" if isinstance(c, float) else str(c) for c in cells), "|", flush=True
    )


def heading(*cells):
    print()
    row(*cells)
    print("|" + "---|" * len(cells))


def is_new(run, question):
    return question.kind in histories.HELD_OUT


@functools.cache
def tables(split):
    return baselines.tables(cases("miniwob", split))


def mixed(name, columns):
    """Tuned on train and dev."""

    def work():
        mix, _ = baselines.tune(tables("train") + tables("dev"), columns, K)
        return [baselines.rank(table, mix) for _, table in tables("test")]

    return kept(name, work)


def main():
    asked, draw, untrained = posed(), random.Random(0), Weights.untrained()
    rows = {
        "No memory": [[[] for _ in asked]],
        "Random": [[draw.sample(range(len(run.steps)), 10) for run, _ in asked]],
        "Newest first": [[list(range(len(run.steps)))[:-11:-1] for run, _ in asked]],
        **{name: [mixed(name, columns)] for name, columns in baselines.MIXES.items()},
    }
    best = max(rows, key=lambda name: successes(rows[name]).mean())  # on test, which favours the baselines
    rows |= {name: [mixed(name, columns)] for name, columns in baselines.CONTROL.items()}
    rows["The default"] = [ranked("untrained", untrained)]
    rows["The default, no embedder"] = [ranked("untrained, no embedder", untrained, encoders="none")]
    rows["Trained"] = seeded("full", 5)
    rows["Gold evidence"] = [[sorted(q.evidence) for _, q in asked]]

    new, lengths = np.array([is_new(*a) for a in asked]), np.array([len(run.steps) for run, _ in asked])
    metrics = "ndcg@10", "precision@10", "recall@10", "mrr"
    heading("Ranker", "Success", "Held-out families", *(f"{n:,} steps" for n in np.unique(lengths)), *metrics)
    for name, seeds in rows.items():
        won = successes(seeds).mean(0)
        scores = [ranking_scores(r, q.evidence) for s in seeds for r, (_, q) in zip(s, asked, strict=True)]
        by_length = (won[lengths == n].mean() for n in np.unique(lengths))
        row(
            name, won.mean(), won[new].mean(), *by_length, *(np.mean([s[m] for s in scores]) for m in metrics)
        )
    ours, kinds = successes(rows["Trained"]), np.array([q.kind for _, q in asked])
    print("\nby seed:", ours.mean(1))
    print(f"the default against {best}:", gain(successes(rows[best]), successes(rows["The default"])))
    for name in (best, *baselines.CONTROL, "The default"):
        theirs = successes(rows[name])
        print(f"against {name}: {gain(theirs, ours)}; held-out families {gain(theirs, ours, is_new)}")
        for kind in np.unique(kinds):
            print(f"  {kind}: {theirs[:, kinds == kind].mean():.2f} and {ours[:, kinds == kind].mean():.2f}")
    print("live:", kept("live", lambda: live([*rows["Trained"], *rows["The default"], *rows[best]])))


def live(seeds):
    """Take every action that these rankings led to in Chromium, and compare with the recorded outcome."""
    suite, actions = miniwob.MiniWoB(None, "test"), defaultdict(dict)
    composed = [suite.history(task) for task in suite.tasks()[:: 10 if OPTIONS.quick else 1]]
    tasks = [task for history in composed for task in history.tasks]
    for rankings in seeds:
        for task, (run, question), found in zip(tasks, posed(), rankings, strict=True):
            action = question.act([run.steps[n] for n in found[:K]])
            actions[task.visit.family, task.visit.seed][action] = question.grade(action)
    differ = 0
    with closing(miniwob.Browser()) as browser:
        for page, recorded in sorted(actions.items()):
            browser.start(*page)
            differ += int(np.not_equal(browser.attempt(*recorded), list(recorded.values())).sum())
    return {"actions": sum(map(len, actions.values())), "differ": differ}


def shuffled():
    """Each ranking is paid what some other one earned."""
    earned, draw = [], random.Random(0)

    def pay(reward, steps):
        earned.append(reward(steps))
        return draw.choice(earned)

    return [
        replace(case, problems=[replace(p, reward=functools.partial(pay, p.reward)) for p in case.problems])
        for case in cases("miniwob", "train")
    ]


def shaped(**changes):
    return lambda weights: replace(weights, shape=replace(weights.shape, **changes))


def ablations():
    seeds = OPTIONS.seeds
    variants = {
        "Shuffled rewards": lambda: seeded("shuffled", seeds, data=shuffled),
        "Text only": lambda: seeded("text only", seeds, change=shaped(modalities=("text",))),
        "No graph": lambda: seeded("no graph", seeds, change=shaped(edges=0)),
        "One decay rate": lambda: seeded(
            "one rate", seeds, change=lambda w: w.with_arrays({"decay": [w.arrays["decay"].mean()]})
        ),
        "No embedder": lambda: seeded("miniwob", seeds, "none"),
    }
    heading("Variant", "Seeds", "Success", "Least to most", "Against the same seeds")
    for name, work in variants.items():
        won = successes(work())
        spread = f"{100 * won.mean(1).min():.1f} to {100 * won.mean(1).max():.1f}"
        row(name, len(won), won.mean(), spread, gain(successes(seeded("full", len(won))), won))


def transfer():
    """With no embedder. LongMemEval is scored by recall@10, and the rest by success."""

    def score(name, weights, suite, split):
        rankings = ranked(name, weights, split, suite, "none")
        if suite != "longmemeval":
            return successes([rankings], split, suite).mean()
        pairs = zip(rankings, posed(split, suite), strict=True)
        return np.mean([ranking_scores(r, q.evidence)["recall@10"] for r, (_, q) in pairs if q.evidence])

    def on(*suites):
        return lambda: [case for suite in suites for case in cases(suite, "train", "none")]

    rankers = {
        "untrained, no embedder": Weights.untrained(),
        "miniwob 0": trained("miniwob", 0, "none"),
        "webshop 0": trained("webshop", 0, "none", on("webshop")),
        "longmemeval 0": trained("longmemeval", 0, "none", on("longmemeval"), k=LongMemEvalRuns.k),
        "all three 0": trained("all three", 0, "none", on(*SUITES)),
    }
    heading("Trained on", *(f"{suite} ({len(posed(split, suite))})" for suite, split in SCORED.items()))
    for name, weights in rankers.items():
        row(name, *(score(name, weights, suite, split) for suite, split in SCORED.items()))


def bridges(split, seed):
    """HotpotQA's bridge questions, 30 to a run, whose steps are their paragraphs in a random order."""
    with gzip.open(DATA / f"hotpotqa/{split}.jsonl.gz") as lines:
        rows, draw = [r for r in map(json.loads, lines) if r["type"] == "bridge"], random.Random(seed)
    draw.shuffle(rows)

    def question(row, titles):
        needed = {titles.index(title) for title, _ in row["supporting_facts"]}
        return RecallQuestion(
            query=row["question"], act=lambda read: needed <= {step.index for step in read}, grade=float
        )

    for start in range(0, len(rows), 30):
        pages = {title: "".join(text) for row in rows[start : start + 30] for title, text in row["context"]}
        titles = draw.sample(list(pages), len(pages))
        steps = numbered(action_step("open", pages[title], signals={"title": title}) for title in titles)
        run = LongRun("…", steps, [question(row, titles) for row in rows[start : start + 30]])
        yield encoder("none").case(run)


def linked(k=5):
    """Both paragraphs must be in the top five. The edges' bias and their support are tuned on train."""
    start, train = replace(Weights.untrained(), shape=Shape()), list(bridges("train", 0))

    def joined(bias, support):
        links = start.arrays["links"] * 0
        links[0, LINKS.index("support")] = support
        return start.with_arrays({"edge.0.bias": [bias], "links": links})

    grid = [(bias, support) for bias in (-1.5, -2.5, -3.5, -5) for support in (0.5, 1, 2, 4)]
    tuned = kept("linked", lambda: max(grid, key=lambda pair: sum(rewards(joined(*pair), train, k))))
    rankers = {
        "The default": lambda seed: Weights.untrained(),
        f"Edges, tuned to {tuned}": lambda seed: joined(*tuned),
        "Trained, no edges": lambda seed: trained("bridges", seed, "none", train.copy, shaped(edges=0), k=k),
        "Trained, with edges": lambda seed: trained("linked", seed, "none", train.copy, k=k),
    }
    held_out = functools.cache(lambda seed: list(bridges("dev", seed)))
    heading("Ranker", "Both found", *(f"Seed {seed}" for seed in range(OPTIONS.seeds)))
    for name, made in rankers.items():
        won = [np.mean(rewards(made(seed), held_out(seed), k)) for seed in range(OPTIONS.seeds)]
        row(name, np.mean(won), *won)


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (main, ablations, transfer, linked)}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--seeds", type=int, default=5, choices=range(1, 6), help="of the ablations")
    OPTIONS = parser.parse_args()
    for part in OPTIONS.parts:
        PARTS[part]()
