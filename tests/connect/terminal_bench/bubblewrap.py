"""A Harbor environment with no daemon, for tests. It is not a hardened sandbox.

A temporary folder is `/`, over the host's `/usr`. Each command is a bubblewrap of its own on that folder, and
one more keeps the tmux server alive between them.
"""

import asyncio
import shutil
import tempfile
from pathlib import Path
from subprocess import DEVNULL, PIPE

from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import EnvironmentCapabilities

FOLDERS = ("etc", "root", "tmp", "logs/agent", "logs/verifier", "logs/artifacts")
FROM_HOST = ("/usr", "/bin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")
VARIABLES = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": "/root", "LANG": "C.UTF-8"}
PROFILE = r"PS1='root@box:\w# '; PROMPT_COMMAND='echo >> /tmp/prompts'"


class Bubblewrap(BaseEnvironment):
    root = server = None

    @staticmethod
    def type():
        return "bubblewrap"

    @property
    def capabilities(self):
        return EnvironmentCapabilities(disable_internet=True)

    def _validate_definition(self):
        """All that it does of a Dockerfile is to copy the files beside it to /app."""

    async def start(self, force_build):
        self.root = Path(tempfile.mkdtemp(prefix="box-"))
        for folder in FOLDERS:
            self.at(folder).mkdir(parents=True)
        shutil.copytree(self.environment_dir, self.at("app"))
        self.at("etc/passwd").write_text("root:x:0:0::/root:/bin/bash\n")
        self.at("etc/profile").write_text(PROFILE)
        self.at("tmp/prompts").touch()
        self.server = await self.spawn("exec tmux -D")
        await until(self.at("tmp/tmux-0/default").exists)

    async def stop(self, delete):
        if self.server and self.server.returncode is None:
            self.server.kill()
            await self.server.wait()
        if self.root:
            shutil.rmtree(self.root, ignore_errors=True)

    async def exec(self, command, cwd=None, env=None, timeout_sec=None, user=None):
        prompts = self.at("tmp/prompts").read_text()
        process = await self.spawn(command, cwd, self._merge_env(env))
        stdout, stderr = await asyncio.wait_for(process.communicate(), timeout_sec)
        # Terminus waits a fixed time for a command. Wait for its prompt too, since a busy machine is slow.
        if "tmux new-session" in command or ("tmux send-keys" in command and "\n" in command):
            await until(lambda: self.at("tmp/prompts").read_text() != prompts)
        return ExecResult(stdout=stdout.decode(), stderr=stderr.decode(), return_code=process.returncode)

    async def upload_file(self, source_path, target_path):
        shutil.copy(source_path, self.at(target_path))

    async def upload_dir(self, source_dir, target_dir):
        shutil.copytree(source_dir, self.at(target_dir), dirs_exist_ok=True)

    async def download_file(self, source_path, target_path):
        shutil.copy(self.at(source_path), target_path)

    async def download_dir(self, source_dir, target_dir):
        shutil.copytree(self.at(source_dir), target_dir, dirs_exist_ok=True)

    def at(self, path):
        return self.root / str(path).lstrip("/")

    def spawn(self, command, cwd=None, env=None):
        return asyncio.create_subprocess_exec(
            *(shutil.which("bwrap"), "--unshare-all", "--die-with-parent", "--as-pid-1"),
            *("--uid", "0", "--gid", "0"),
            *("--bind", self.root, "/", "--proc", "/proc", "--dev", "/dev", "--chdir", cwd or "/app"),
            *(word for path in FROM_HOST for word in ("--ro-bind-try", path, path)),
            *("bash", "-c", command),
            env=VARIABLES | (env or {}),
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=PIPE,
        )


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)
