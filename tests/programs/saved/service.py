"""Waits in as many threads as the argument says, each a few calls deep."""

import sys
import threading

arrived = threading.Semaphore(0)
never = threading.Lock()
never.acquire()


def wait_for_work():
    arrived.release()
    never.acquire()  # waits here


def descend(depth):
    if depth:
        sorted([depth - 1], key=descend)
    else:
        wait_for_work()


for _ in range(int(sys.argv[1])):
    threading.Thread(target=descend, args=(2,), daemon=True).start()
    arrived.acquire()
print("ready", flush=True)
sys.stdin.read()
