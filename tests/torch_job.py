"""Keeps a GPU ("matrix") or its link ("copy") saturated until its input closes.

Each line of input is answered with the seconds lost to stalls since the last one.
"""
import collections
import select
import statistics
import sys

import torch

QUEUED_STEPS = 100
STALL_MILLISECONDS = 0.1


def make_step(kind):
    if kind == "matrix":
        a, b, product = (torch.randn(4096, 4096, device="cuda", dtype=torch.bfloat16) for _ in range(3))
        return lambda: [torch.matmul(a, b, out=product) for _ in range(4)]
    host = torch.empty(64 << 20, dtype=torch.uint8).pin_memory()
    device = host.cuda()
    return lambda: device.copy_(host, non_blocking=True)


def lost_seconds(milliseconds):
    """Steps are held against their neighbours, since the clock drifts under load."""
    lost = 0
    for start in range(0, len(milliseconds), 40):
        steps = milliseconds[start:start + 40]
        usual = statistics.median(steps)
        lost += sum(step - usual for step in steps if step - usual > STALL_MILLISECONDS)
    return lost / 1e3


def main():
    step, events, milliseconds = make_step(sys.argv[1]), collections.deque(), []
    while True:
        step()
        events.append(torch.cuda.Event(enable_timing=True))
        events[-1].record()
        if len(events) < QUEUED_STEPS:
            continue
        events[1].synchronize()
        milliseconds.append(events.popleft().elapsed_time(events[0]))
        if select.select([sys.stdin], [], [], 0)[0]:
            if not sys.stdin.readline():
                return
            print(lost_seconds(milliseconds), flush=True)
            milliseconds = []


main()
