"""Every arm of the suites for facts. Runs are saved in results/ as they finish.

Usage: python benchmarks/facts_suites.py [options of hardwon eval]
"""

import itertools
import sys

from common import DATA, evaluate

if __name__ == "__main__":
    suite, arms = "factconsolidation", "off,append-only,keep-both,on"
    evaluate(suite, suite, "--data", DATA / suite, "--arms", arms, *sys.argv[1:])
    arms = "off,append-only,last-write-wins,forget,tepa,on"
    for suite, split in itertools.product(("drift", "drift-files"), ("clean", "noisy")):
        evaluate(suite, f"{suite}-{split}", "--split", split, "--arms", arms, *sys.argv[1:])
