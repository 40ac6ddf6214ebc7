"""Fuzz each reader with atheris, guided by coverage.

    make fuzz ARGS="[--seconds 60] [TARGET...]"

An input that fails is saved under results/fuzz/. Put what it shows in FOUND, in test_fuzz.py.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import atheris

ROOT = Path(__file__).resolve().parents[2]
sys.path[0] = str(ROOT / "tests")

with atheris.instrument_imports(include=["hardwon"]):
    from fuzz.mutating import Mutator
    from fuzz.targets import TARGETS


def fuzz(name, seconds):
    """In an empty working folder. It ends the process."""
    target, make = TARGETS[name]
    samples = list(make())
    mutator = Mutator(samples)

    def mutate(data, most, seed):
        rng = random.Random(seed)
        return atheris.Mutate(data, most) if rng.random() < 0.2 else mutator(data, rng)[:most]

    Path("corpus").mkdir()
    for number, sample in enumerate(samples):
        Path("corpus", str(number)).write_bytes(sample)
    (saved := ROOT / "results" / "fuzz").mkdir(parents=True, exist_ok=True)
    flags = [
        f"-max_total_time={seconds}",
        f"-artifact_prefix={saved / name}-",
        "-max_len=30000",
        "-timeout=30",
    ]
    atheris.Setup(
        [name, "corpus", "-print_final_stats=1", "-verbosity=0", *flags], target, custom_mutator=mutate
    )
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("targets", nargs="*", help=f"default: {', '.join(TARGETS)}")
    parser.add_argument("--seconds", type=int, default=60, help="for each target")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"there is no target {unknown.pop()}")
    if options.here:
        fuzz(options.targets[0], options.seconds)
    failed = []
    for name in options.targets or TARGETS:
        print(f"== {name}", flush=True)
        command = [
            sys.executable,
            os.path.realpath(__file__),
            name,
            "--seconds",
            str(options.seconds),
            "--here",
        ]
        with tempfile.TemporaryDirectory() as folder:
            failed += [name] * bool(subprocess.run(command, cwd=folder, check=False).returncode)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
