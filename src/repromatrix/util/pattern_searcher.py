"""The program that `patterns` starts. It answers each line of JSON on its input with one on its output.

A search that uses up its time is ended by the kernel, with this whole process. So none outlives a host that was killed.
"""

import faulthandler
import json
import re
import signal
import sys
import time

_SLACK_FOR_A_BUSY_HOST = 1  # second


def _die_after(seconds: float) -> None:
    """Count processor time, so that a busy host changes no answer. Zero stops the count."""
    if hasattr(signal, "setitimer"):
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGPROF])
        signal.setitimer(signal.ITIMER_PROF, seconds)
    elif seconds:  # Windows has only the clock, on a thread that needs no GIL
        faulthandler.dump_traceback_later(seconds + _SLACK_FOR_A_BUSY_HOST, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()


def main() -> None:
    for line in sys.stdin:
        expression, text, seconds = json.loads(line)
        pattern = re.compile(expression)
        started = time.process_time()
        _die_after(seconds)
        is_found = pattern.search(text) is not None
        _die_after(0)
        print(json.dumps([is_found, time.process_time() - started]), flush=True)


if __name__ == "__main__":
    main()
