"""What a bisect found."""

from __future__ import annotations

from dataclasses import dataclass, field

from repromatrix.results.records import FORMAT
from repromatrix.triage.bisect.trials import Judgement, State, Trial


@dataclass(frozen=True)
class Step:
    """One version, and what is known about it."""

    version: str
    judgement: Judgement
    trial: Trial | None = None  # None where it was known beforehand that the version cannot be installed

    @property
    def state(self) -> State | None:
        return self.judgement.state

    def as_json(self) -> dict[str, str]:
        return {"version": self.version, "outcome": self.judgement.outcome, "message": self.judgement.message}


@dataclass(frozen=True)
class Boundary:
    """Two versions that behave differently, with none between them that could be judged."""

    before: Step
    after: Step
    unjudged: list[Step]  # every version between the two

    def as_json(self) -> dict[str, object]:
        return {
            "before": self.before.version,
            "after": self.after.version,
            "from": self.before.judgement.outcome,
            "to": self.after.judgement.outcome,
            "unjudged": [step.version for step in self.unjudged],
        }


@dataclass(frozen=True)
class Retraction:
    """A version at a boundary that behaved otherwise when it was run again, alone and in fresh processes."""

    first: Step
    second: Step

    def as_json(self) -> dict[str, object]:
        return {**self.second.as_json(), "first_outcome": self.first.judgement.outcome}


@dataclass(frozen=True)
class Bisection:
    boundaries: list[Boundary]
    steps: list[Step]  # oldest first
    tried: list[Step]  # in the order they ran
    sought: State | None  # the failure that --bad or --match named
    retractions: list[Retraction] = field(default_factory=list)  # their boundaries are not among `boundaries`

    @property
    def judged(self) -> list[Step]:
        return [step for step in self.steps if step.state is not None]

    def as_json(self) -> dict[str, object]:
        return {
            "format": FORMAT,
            "changes": [boundary.as_json() for boundary in self.boundaries],
            "tried": [step.as_json() for step in self.tried],
            "unconfirmed": [retraction.as_json() for retraction in self.retractions],
        }
