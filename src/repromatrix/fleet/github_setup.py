"""What the owner of a new workflow must still do, and what GitHub will do unasked."""

from __future__ import annotations

from pathlib import Path

NIGHTLY = Path(".github/workflows/nightly.yml")
DEADLINE = Path(".github/workflows/nightly-deadline.yml")
PULL_REQUESTS = Path(".github/workflows/pull-requests.yml")
TRIAGE = Path(".github/workflows/triage.yml")

WEB_SCHEMES = ("http", "https")
OTHER_SOURCE = "commit a wheel of repromatrix, and set SOURCE in the workflow to its path"
FOR_THE_NIGHTLY = (
    "List your `runners` in matrix.yaml, and set Pages' source to GitHub Actions.",
    "GitHub runs schedules only from the default branch, and in a fork only once you enable them.",
    "In a public repository, GitHub disables a schedule after 60 days without activity. The table then goes stale.",
    "In a private one, hosted minutes are billed, Pages needs a paid plan, and the site is still public by default.",
)


def setup_advice(requirement: str, folder: Path, *, has_nightly: bool) -> list[str]:
    """Return the lines to print. `requirement` is what the workflow in `folder` has pip install."""
    points = [_about_source(requirement)]
    if top := _repository_above(folder):
        points.append(f"GitHub reads workflows only at the top of a repository. Run this again in {top}.")
    if has_nightly:
        points += FOR_THE_NIGHTLY
    return ["On GitHub:", *(f"- {point}" for point in points)]


def _about_source(requirement: str) -> str:
    if requirement.startswith("./"):
        return f"The runners install repromatrix from {requirement}, so commit that."
    _, _, url = requirement.partition(" @ ")
    scheme, _, _ = url.partition(":")
    _, _, transport = scheme.rpartition("+")  # as in git+ssh
    if transport in WEB_SCHEMES:
        return f"The runners fetch {url} with no credentials. If it is private, {OTHER_SOURCE}."
    if transport == "ssh":
        return f"GitHub cannot reach {url}: its runners have no ssh key. Use a public https URL, or {OTHER_SOURCE}."
    return f"GitHub cannot reach this copy of repromatrix. Use a public https URL, or {OTHER_SOURCE}."


def _repository_above(folder: Path) -> Path | None:
    """Return the top of the git repository that holds the folder, unless that is the folder itself."""
    folder = folder.resolve()
    if (folder / ".git").exists():
        return None
    return next((parent for parent in folder.parents if (parent / ".git").exists()), None)
