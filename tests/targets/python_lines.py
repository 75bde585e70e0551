"""Usage: python_lines.py [tracemalloc]

Keeps objects of many kinds, each from a line of its own, and exits without freeing them. With the
argument it prints each line's number and its live bytes, as tracemalloc counts them.
"""
import collections
import json
import os
import re
import sys

COUNT = 5000
kept = []


class Order:
    def __init__(self, number):
        self.number = number << 40  # too large for the free list that 3.14 has for ints
        self.note = "order %d" % number


def squares():
    for number in range(COUNT):
        yield number * number * 7.5


def fill():
    kept.append([Order(number) for number in range(COUNT)])
    kept.append({"key%d" % number: number + 1000 for number in range(COUNT)})
    kept.append(list(squares()))
    kept.append([(number, None, number) for number in range(COUNT)])
    kept.append(set(range(1000, 1000 + COUNT)))
    kept.append(collections.deque(bytes(number % 900) for number in range(COUNT)))
    kept.append(json.loads(json.dumps([{"id": number} for number in range(COUNT)])))
    kept.append(re.findall(r"\w+", "some words to find " * COUNT))
    text = ""
    for number in range(COUNT):
        text += "line %d of some text that grows\n" % number
    kept.append(text)


if len(sys.argv) > 1:
    import tracemalloc

    tracemalloc.start()
fill()
if len(sys.argv) > 1:
    for statistic in tracemalloc.take_snapshot().statistics("lineno"):
        place = statistic.traceback[0]
        if place.filename == __file__:
            print(place.lineno, statistic.size, flush=True)
os._exit(0)
