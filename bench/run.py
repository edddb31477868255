"""`make bench ARGS="hard other huge"`. Times are milliseconds: the median, and in brackets the 95th percentile."""

import argparse
import compileall

from bench import console, files, finding, live, people, reading, stats, varied, writing
from bench.rig import ARCHIVES, ROOT

OTHERS = {
    "live": live.run,
    "varied": varied.run,
    "writing": writing.run,
    "people": people.run,
    "find": finding.run,
    "files": files.run,
    "export": live.measure_exports,
    "stats": stats.run,
    "console": console.run,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="|".join((*ARCHIVES, *OTHERS)), default=["small", "large", "live", "find"]
    )
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    compileall.compile_dir(ROOT / "src", quiet=1)  # as an installed program is
    for part in options.parts:
        OTHERS[part]() if part in OTHERS else reading.run(part, not options.no_peers)
