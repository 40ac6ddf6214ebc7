"""Does memory help this agent? It knows nothing of hardwon but `advise` and `record`."""

import random
import subprocess

from hardwon import Task, evaluate


def agent(task, episode):
    options = [f"tar -cf {task.data['name']}.tar {folder}" for folder in ("src", "lib", "app", "pkg")]
    advised = [action for hint in episode.advise().hints for action in hint.actions]
    for command in (advised + random.sample(options, 4))[: task.data["tries"]]:
        done = subprocess.run(command.split(), capture_output=True, text=True)
        episode.record(command, done.stderr, ok=done.returncode == 0)
        if done.returncode == 0:
            return 1
    return 0


def task(name, tries=1):
    return Task(
        f"Pack the sources as {name}.tar", data={"name": name, "tries": tries}, files={"app/a.py": ""}
    )


tasks = [task(f"build{n}") for n in range(20)]
report = evaluate(agent, tasks, learn=[task("first", tries=4)], arms=["off", "on", "knock-out"], out="proof")
print(report, report.to_json()["knock_outs"], "See proof/report.html", sep="\n")
