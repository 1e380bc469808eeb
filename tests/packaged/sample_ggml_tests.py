#!/usr/bin/env python3
"""Picks small cases of every operation and type from what `test-backend-ops support --output csv` printed.

Prints a line for each operation, to be given to test-backend-ops with -o.
"""

import argparse
import collections
import csv
import math
import pathlib
import random
import re

LARGEST_COST = 1 << 25


def cost(parameters: str) -> int:
    """A guess at a case's work: the product of its five largest numbers."""
    numbers = [int(number) for number in re.findall(r"(?<![\w.])\d+(?![\w.])", parameters)]
    return math.prod(max(number, 1) for number in sorted(numbers)[-5:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("support", type=pathlib.Path)
    parser.add_argument("--count", type=int, default=1, help="cases for each operation and type")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    kinds: dict[tuple[str, ...], list[str]] = collections.defaultdict(list)
    for row in csv.DictReader(arguments.support.read_text().splitlines()):
        if row["supported"] == "1":
            types = re.findall(r"type\w*=(\w+)", row["op_params"])
            kinds[(row["op_name"], *types)].append(row["op_params"])
    chooser = random.Random(arguments.seed)
    chosen = collections.defaultdict(list)
    for (operation, *_), cases in kinds.items():
        small = sorted({case for case in cases if cost(case) <= LARGEST_COST})
        for case in chooser.sample(small, min(arguments.count, len(small))):
            chosen[operation].append(f"{operation}({case})")
    for cases in chosen.values():
        print(",".join(cases))


if __name__ == "__main__":
    main()
