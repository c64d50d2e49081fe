"""How often Python looks for garbage."""

import atexit
import gc


def collect_garbage_seldom() -> None:
    """Dagster and litellm load a million long-lived objects, which the default threshold would scan again and again."""
    gc.set_threshold(50_000)
    # Nor need they be scanned on the way out.
    atexit.register(gc.freeze)
