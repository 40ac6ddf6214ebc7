"""Two `hardwon serve` processes on one PostgreSQL, and agents that work on while these fail."""

import itertools
import json
import os
import re
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection, HTTPException

from postgres import free_port

from hardwon import Config, Memory

_GIVE_UP = 600  # seconds


class Served:
    def __init__(self, url, *flags):
        self._command = [sys.executable, "-m", "hardwon", "serve", "--port", str(free_port()), *flags]
        self._environment = os.environ | {"HARDWON_STORE": url}
        self.start()

    def start(self):
        self._process = subprocess.Popen(
            self._command, env=self._environment, stderr=subprocess.PIPE, text=True
        )
        self.said = [self._process.stderr.readline()]
        address = re.search(r"http://127.0.0.1:(\d+)", self.said[0])
        assert address, self.said
        self.url, self.port = address[0], int(address[1])
        self._listener = threading.Thread(target=self.said.extend, args=(self._process.stderr,))
        self._listener.start()

    def kill(self):
        self._process.kill()
        self._listener.join()
        self._process.communicate()

    def ask(self, path, body=None, method="POST"):
        """The status and the JSON of an answer."""
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=_GIVE_UP)) as connection:
            sent = None if body is None else json.dumps(body)
            connection.request(method, path, sent, {"Content-Type": "application/json"})
            answer = connection.getresponse()
            return answer.status, json.loads(answer.read() or "null")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()


class Agents:
    """Each takes every request to the other server, and repeats one that fails, as a client should."""

    def __init__(self, servers, scopes):
        self._servers, self._scopes = servers, scopes
        self.acknowledged = []  # (agent, call_id, index)
        self.repeated = []  # why each request was sent again
        self.enough = threading.Event()

    def scope(self, agent):
        return f"team-{agent % self._scopes}"

    def work(self, agent):
        turns = itertools.count(agent)
        self._post(agent, turns, "", {"task": f"Build package {agent}", "id": f"run-{agent}"})
        for step in itertools.count():
            body = {"action": f"make part{step}", "observation": f"built part {step}", "call_id": f"c{step}"}
            answer = self._post(agent, turns, f"/run-{agent}/steps", body)
            self.acknowledged.append((agent, body["call_id"], answer["index"]))
            if self.enough.is_set():
                break
            self._post(agent, turns, f"/run-{agent}/advice", {})
        self._post(agent, turns, f"/run-{agent}/finish", {"success": True})

    def _post(self, agent, turns, path, body):
        deadline = time.monotonic() + _GIVE_UP
        while time.monotonic() < deadline:
            server = self._servers[next(turns) % len(self._servers)]
            try:
                status, answer = server.ask(f"/api/v1/episodes{path}?scope={self.scope(agent)}", body)
            except (OSError, HTTPException):
                self.repeated.append("no answer")
            else:
                if status == 200:
                    return answer
                assert status == 503, answer
                self.repeated.append("commit in doubt" if "during a commit" in str(answer) else "unavailable")
            time.sleep(0.05)
        raise TimeoutError(path)


def weather_faults(database, *, episodes, steps_between, scopes):
    """Kill a server, restart the database and then crash it, each after so many more steps."""
    url = database.url()
    with Served(url) as one, Served(url) as other, ThreadPoolExecutor(episodes) as threads:
        agents = Agents([one, other], scopes)
        working = [threads.submit(agents.work, agent) for agent in range(episodes)]

        def carry_on():
            goal = len(agents.acknowledged) + steps_between
            while len(agents.acknowledged) < goal and not any(agent.done() for agent in working):
                time.sleep(0.01)

        try:
            carry_on()
            one.kill()
            carry_on()
            one.start()
            for immediate in (False, True):
                carry_on()
                database.stop(immediate=immediate)
                database.start()
            carry_on()
        finally:
            agents.enough.set()
        for agent in working:
            agent.result()
    return _audit(url, agents, episodes) | {"repeated_requests": dict(Counter(agents.repeated))}


def _audit(url, agents, episodes):
    with Memory(url, config=Config()) as memory:
        runs = [memory.scoped(agents.scope(agent)).resume(f"run-{agent}") for agent in range(episodes)]
        stored = [(agent, step.call_id, step.index) for agent, run in enumerate(runs) for step in run.steps()]
        return {
            "finished": sum(run.info().success is True for run in runs),
            "acknowledged": len(agents.acknowledged),
            "stored": len(stored),
            "lost": len(set(agents.acknowledged) - set(stored)),
            "doubled": len(stored) - len({step[:2] for step in stored}),
        }
