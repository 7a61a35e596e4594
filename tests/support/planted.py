"""Datasets whose time goes to known places."""

import hashlib
import time
from collections import Counter
from time import perf_counter


def spin(seconds):
    until = perf_counter() + seconds
    while perf_counter() < until:
        pass


def in_python(scale):
    total = 0
    for number in range(int(15_000 * scale)):
        total += number * number


def in_c_with_the_gil(scale):
    sum(range(int(50_000 * scale)))


def in_c_without_the_gil(scale):
    hashlib.pbkdf2_hmac("sha256", b"", b"", int(4000 * scale))


def asleep(scale):
    time.sleep(0.001 * scale)


class Planted:
    """Each sample tells how long each of the functions really took. A scale is about 1 ms."""

    def __init__(self, length, scales):
        self.length, self.scales = length, scales

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        took = Counter()
        for work, scale in self.scales.items():
            began = perf_counter()
            work(scale)
            took[work.__name__] = perf_counter() - began
        return took


def add_up(samples):
    return sum(samples, Counter())


class Costly:
    """A sample waits for ``wait`` seconds, and computes for about ``work`` ms."""

    def __init__(self, length, wait=0.0, work=0.0):
        self.length, self.wait, self.work = length, wait, work

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        if self.wait:
            time.sleep(self.wait)
        in_python(self.work)
        return index
