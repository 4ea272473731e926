import time


def wait_until(predicate, timeout=60, interval=0.05):
    """The first true value that `predicate()` gives. Fails the test after `timeout` seconds."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not (value := predicate()):
        if time.monotonic() > deadline:
            raise AssertionError(f"{predicate!r} was still {value!r} after {timeout} s")
        time.sleep(interval)
    return value
