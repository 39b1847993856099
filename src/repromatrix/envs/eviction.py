"""Keeps the cache, uv's own included, under its limit."""

from __future__ import annotations

import logging
from pathlib import Path

from repromatrix.envs.packages import installed_in
from repromatrix.envs.uv import UV_LOCK, Uv
from repromatrix.util.files import remove_tree

log = logging.getLogger(__name__)


def shrink(uv: Uv, limit: int) -> int:
    """Remove idle environments, least recently used first, until the cache fits. Return the size that is left."""
    cache = uv.cache
    cache.remove_abandoned_drafts()
    size = cache.size()
    log.debug("the cache takes %d bytes, and may take %d", size, limit)
    if size <= limit:
        return size

    with cache.lock(UV_LOCK):  # waits for installs that are under way
        for entry in cache.oldest_first():
            if not _evict(entry, uv):
                continue
            size = cache.size()
            if size <= limit:
                return size
        log.debug("no idle entry is left, so uv's own cache is removed too")
        remove_tree(uv.folder)
    return cache.size()


def _evict(entry: Path, uv: Uv) -> bool:
    """Remove an entry unless it is in use, and return whether it was removed."""
    packages = installed_in(entry)
    if not uv.cache.remove_if_idle(entry):
        log.debug("not evicting %s, which is in use", entry.name)
        return False
    log.debug("evicted %s", entry.name)

    # An environment is hard links into uv's cache, so nothing is freed until uv lets go too.
    still_used: set[tuple[str, str]] = set()
    for remaining in uv.cache.oldest_first():
        still_used.update(installed_in(remaining).items())
    unused = [name for name, version in packages.items() if (name, version) not in still_used]
    uv.forget(unused)
    return True
