import signal

import pytest

from repromatrix.util.threads import interrupted_once


def test_only_the_first_signal_interrupts():
    before = signal.getsignal(signal.SIGINT)
    with interrupted_once():
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGTERM)
        try:
            signal.raise_signal(signal.SIGTERM)
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            pytest.fail("it was interrupted again")
    assert signal.getsignal(signal.SIGINT) is before
