"""Python's garbage collector, in the toolkit's own processes."""

import gc


def collect_rarely() -> None:
    """Full collections take a tenth of the time of importing torch or MLflow, and free nothing."""
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 1000)
