"""Waits in a sub-interpreter. Since 3.10 it does so on another thread than the one that made it."""

import sys
import threading

try:
    import _interpreters as interpreters
except ImportError:
    import _xxsubinterpreters as interpreters

SOURCE = """
import os
def inside():
    os.write(1, b"{}\\n"), os.read(0, 1)
inside()
"""


def outside():
    interpreters.run_string(made or interpreters.create(), SOURCE)


made = sys.version_info >= (3, 10) and interpreters.create()
threading.Thread(target=outside).start()
threading.Event().wait()
