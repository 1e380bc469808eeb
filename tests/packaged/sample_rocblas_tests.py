#!/usr/bin/env python3
"""Picks small cases of every function and type from the list that rocblas-test 5.5 reads with --data."""

import argparse
import collections
import pathlib
import random
import struct

# The file has a header of 16 bytes around one record, which describes the layout, and then a record for each case.
RECORD = struct.Struct("=64s64x64s64x32x6q8x5i4i4ii24x5i36x")
HEADER_SIZE = RECORD.size + 16
LARGEST_SIZE = 200
LARGEST_PITCH = 1100
LARGEST_BATCH = 5
LARGEST_STRIDE = 1 << 20


def sample(cases: bytes, count: int, seed: int) -> list[bytes]:
    kinds: dict[tuple[object, ...], list[int]] = collections.defaultdict(list)
    for start in range(HEADER_SIZE, len(cases), RECORD.size):
        function, category, *numbers = RECORD.unpack_from(cases, start)
        strides, sizes, pitches, batch, types = numbers[:6], numbers[6:9], numbers[11:15], numbers[19], numbers[20:]
        is_small = (min(sizes) > 0 and max(sizes) <= LARGEST_SIZE and max(pitches) <= LARGEST_PITCH
                    and 0 < batch <= LARGEST_BATCH and max(strides) <= LARGEST_STRIDE)
        if is_small and category.startswith((b"quick", b"pre_checkin")) and b"bad_arg" not in function:
            kinds[(function, *types)].append(start)
    chooser = random.Random(seed)
    starts = [start for kind in kinds.values() for start in chooser.sample(kind, min(count, len(kind)))]
    return [cases[start:start + RECORD.size] for start in starts]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("all_cases", type=pathlib.Path, help="rocblas_gtest.data")
    parser.add_argument("output", type=pathlib.Path)
    parser.add_argument("--count", type=int, default=1, help="cases for each function and type")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    cases = arguments.all_cases.read_bytes()
    if cases[HEADER_SIZE - 8:HEADER_SIZE] != b"ROCblas\0":
        parser.error(f"{arguments.all_cases} is not in the layout of rocBLAS 5.5")
    arguments.output.write_bytes(cases[:HEADER_SIZE] + b"".join(sample(cases, arguments.count, arguments.seed)))


if __name__ == "__main__":
    main()
