"""Someone who follows a page: their folder, their agent, and a provider and servers on loopback."""

import asyncio
import io
import json
import os
import re
import signal
import subprocess
from contextlib import ExitStack, redirect_stdout
from pathlib import Path

from hardwon import Config

AGENT = """
from openai import OpenAI

OpenAI().chat.completions.create(model="m", messages=[{"role": "user", "content": "Run the report"}])
"""
# It stands in for Claude Code, whose real program runs in `make test-agents`.
CLAUDE = """#!/usr/bin/env python
import json, os, subprocess, sys

[[hook]] = (group["hooks"] for group in json.load(open(".claude/settings.json"))["hooks"]["UserPromptSubmit"])
event = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "cwd": os.getcwd(), "prompt": sys.argv[-1]}
subprocess.run(hook["command"], shell=True, input=json.dumps(event), text=True)
"""
_ID = re.compile(r"\b[0-9a-f]{12,}\b")


class Reader(ExitStack):
    def __init__(self, provider, database):
        super().__init__()
        self.names = {"__name__": "__main__"}
        self.addresses = {"https://api.openai.com": provider.url}
        self.printed = ""
        self._database = database  # gives the URL of a new store, and starts a server if need be
        Path("agent.py").write_text(AGENT)
        Path("claude").write_text(CLAUDE)
        Path("claude").chmod(0o755)

    def follow(self, block):
        if block.file:
            Path(block.file).write_text(block.code, "utf-8")
            if block.file in READERS:
                READERS[block.file](block)
        elif block.fence == "python":
            self.printed = self._python(block)
        elif block.fence == "sh":
            self.printed = self._shell(block)
        elif block.fence == "text":
            assert _ID.sub("ID", block.code) in _ID.sub("ID", self.printed), (
                f"{block} is not what was printed"
            )

    def _python(self, block):
        if "langchain" in block.code:
            from langchain_core.language_models import FakeListChatModel

            self.names |= {"model": FakeListChatModel(responses=["Done."]), "tools": []}
        above = "\n" * block.line  # so that a traceback names the page's line
        with redirect_stdout(io.StringIO()) as printed:
            exec(compile(above + self._local(block, block.code), block.page, "exec"), self.names)
        return printed.getvalue()

    def _shell(self, block):
        printed = ""
        for n, part in enumerate(re.split(r"(?m)^(hardwon serve.*?) *&(?: +#.*)?$", block.code)):
            script = self._local(block, part)
            if n % 2:
                self._serve(script)
                continue
            done = subprocess.run(["bash", "-eo", "pipefail", "-c", script], **_OUTPUT, timeout=900)
            assert done.returncode == 0, f"{block}: {done.stdout}"
            printed += done.stdout
        return printed

    def _serve(self, line):
        """On a free port, which stands for the default one from here on."""
        server = self.enter_context(subprocess.Popen(["bash", "-c", f"exec {line} --port 0"], **_OUTPUT))
        self.callback(server.send_signal, signal.SIGTERM)
        said = ""
        while not (address := re.search(r"serving: (http://[\d.:]+)", said)):
            said += (more := server.stdout.readline())
            assert more, said
        self.addresses["http://127.0.0.1:8765"] = address[1]

    def _local(self, block, code):
        for url in {*re.findall(r"postgresql://[^\s\"']*", code)} - {*self.addresses}:
            self.addresses[url] = self._database()
        for theirs, ours in self.addresses.items():
            code = code.replace(theirs, ours)
        strangers = [
            url
            for url in re.findall(r"\w+://\S+", code)
            if not url.startswith(tuple(self.addresses.values()))
        ]
        assert not strangers, f"{block} would reach {strangers}: give the reader a stand-in"
        return code


def _settings(block):
    assert Config.load() != Config(), f"{block} sets nothing"


def _mcp_client(block):
    from mcp import Client, StdioServerParameters

    async def tools(server):
        async with Client(StdioServerParameters(**server, env=dict(os.environ))) as client:
            return (await client.list_tools()).tools

    assert asyncio.run(tools(json.loads(block.code)["mcpServers"]["hardwon"]))


READERS = {"hardwon.toml": _settings, ".mcp.json": _mcp_client}
_OUTPUT = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
