"""Writes a synthetic log in the shape of Criteo's: a label, 13 counts and 26 hexadecimal ids, with tabs.

    python benchmarks/logs.py log.tsv --rows 45000000 --ids 2500000

`--ids` is the size of the world that ids are drawn from; a short log meets only a part of it. Logs with
the same `--ids` and another `--seed` are further samples of that world.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numba import njit

COUNTS, CATEGORIES = 13, 26
HEADER = ["label", *(f"I{n + 1}" for n in range(COUNTS)), *(f"C{n + 1}" for n in range(CATEGORIES))]
SMALL_FIELDS = [
    1500,
    600,
    300,
    24,
    12_000,
    600,
    3,
    5_000,
    3_000,
    27,
    12_000,
    10,
    5_000,
    2_000,
    4,
    18,
    15,
    100,
]
LARGE_SHARES = np.array([0.22, 0.2, 0.17, 0.15, 0.13, 0.06, 0.04, 0.03])
BLOCK_ROWS = 100_000
LONGEST_LINE = 2 + 8 * COUNTS + 9 * CATEGORIES


def field_sizes(ids):
    small = np.minimum(SMALL_FIELDS, max(2, ids // 50))
    large = np.maximum(2, LARGE_SHARES * (ids - small.sum())).astype(np.int64)
    return np.random.default_rng(0).permutation(np.concatenate([small, large]))


@njit(inline="always")
def scramble(number):
    mixed = np.uint64(number) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(31)) * np.uint64(0xD6E8FEB86659FD93)
    return np.int64((mixed ^ mixed >> np.uint64(29)) >> np.uint64(1))


@njit(cache=True, nogil=True, error_model="numpy")
def write_lines(draws, ranks, counts, text):
    """Each id has a main effect, and pairs of the first fields interact. Returns the bytes written."""
    digits = np.frombuffer(b"0123456789abcdef", np.uint8)
    at = 0
    for row in range(len(draws)):
        label_at, logit, previous = at, -1.9, 0.0
        at += 1
        for field in range(COUNTS):
            text[at] = 9
            at += 1
            count = counts[row, field]
            if count >= 0:
                length = 1
                while count >= 10**length:
                    length += 1
                logit += 0.15 * length * (field % 3 - 1)
                for place in range(length):
                    text[at + length - 1 - place] = 48 + count % 10
                    count //= 10
                at += length
        for field in range(CATEGORIES):
            text[at] = 9
            at += 1
            if ranks[row, field] >= 0:
                code = scramble(ranks[row, field] * 32 + field + 1)
                for place in range(8):
                    text[at + place] = digits[code >> 4 * place & 15]
                at += 8
                taste = (code >> 48 & 255) / 127.5 - 1
                logit += 0.35 * ((code >> 40 & 255) / 127.5 - 1) + 0.8 * taste * previous * (field < 10)
                previous = taste
        text[label_at] = 48 + (draws[row] * (1 + np.exp(-logit)) < 1)
        text[at] = 10
        at += 1
    return at


def block(seed, index, rows, sizes):
    random = np.random.default_rng([seed, index])
    uniform = random.random((rows, CATEGORIES), np.float32)
    # A rank's chance falls as 1 / rank. A fifth of the fields are empty on a tenth of the rows.
    empty = np.float32(0.1) * (np.arange(CATEGORIES) % 5 == 0)
    ranks = (
        np.exp((uniform - empty) / (1 - empty) * np.log(sizes + 1).astype(np.float32)).astype(np.int32) - 1
    )
    spread = np.linspace(3, 12, COUNTS, dtype=np.float32)
    counts = (
        np.exp((random.random((rows, COUNTS), np.float32) - np.float32(0.15)) * spread).astype(np.int32) - 1
    )
    text = np.empty(rows * LONGEST_LINE, np.uint8)
    return text[: write_lines(random.random(rows), ranks, counts, text)]


def write_log(path, rows, ids=2_500_000, seed=0, header=True):
    """Without a header the file is read with `data.preset: criteo`."""
    sizes = field_sizes(ids)
    blocks = [(seed, start, min(BLOCK_ROWS, rows - start), sizes) for start in range(0, rows, BLOCK_ROWS)]
    with Path(path).open("wb") as file, ThreadPoolExecutor(2) as pool:
        if header:
            file.write("\t".join(HEADER).encode() + b"\n")
        for start in range(0, len(blocks), 4):
            file.writelines(pool.map(lambda arguments: block(*arguments).data, blocks[start : start + 4]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("path")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--ids", type=int, default=2_500_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-header", dest="header", action="store_false")
    write_log(**vars(parser.parse_args()))
