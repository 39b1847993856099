"""Keeps the cache, uv's own included, under its limit."""

from __future__ import annotations

import fcntl

from repromatrix.envs.packages import installed_in
from repromatrix.envs.uv import Uv
from repromatrix.util.files import remove_tree


def shrink(uv: Uv, limit: int) -> int:
    """Removes idle environments, least recently used first. Returns the size that is left."""
    cache = uv.cache
    cache.remove_abandoned_drafts()
    size = cache.size()
    if size <= limit:
        return size
    with cache.lock("uv", fcntl.LOCK_EX):  # waits for installs that are under way
        for entry in cache.oldest_first():
            released = installed_in(entry)
            if cache.remove_if_idle(entry):
                # An environment is hard links into uv's cache, so nothing is freed until uv lets go too.
                kept = {pin for other in cache.oldest_first() for pin in installed_in(other).items()}
                uv.forget([name for name, version in released.items() if (name, version) not in kept])
                size = cache.size()
                if size <= limit:
                    return size
        remove_tree(uv.folder)
    return cache.size()
