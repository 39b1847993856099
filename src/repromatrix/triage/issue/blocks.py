"""Sorts a text's facts into blocks, one for each machine that it describes."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

from repromatrix.errors import InputError
from repromatrix.triage.issue.facts import Fact, Field, NumberedGpu, Rank, Subject

log = logging.getLogger(__name__)

MOST_BLOCKS = 50

_FIRST_GPU = NumberedGpu(0)
# One machine has one value for each of these.
_IDENTIFYING = (Field.TORCH, Field.PYTHON, Field.CUDA, Field.ROCM, Field.HIP, Field.DRIVER, _FIRST_GPU)
# Any one of these shows that a block describes a stack.
_TELLING = (Field.TORCH, Field.OTHER_TORCH, Field.CUDA, Field.ROCM, Field.HIP, Field.DRIVER, _FIRST_GPU)
_TELLING_BESIDE_PYTHON = (Field.START, Field.GPU, Field.SOME_CUDA)


class Block:
    """The best fact on each subject, about one machine."""

    def __init__(self) -> None:
        self.facts: dict[Subject, Fact] = {}

    def __str__(self) -> str:
        return ", ".join(f"{fact.subject} {fact.value!r} ({fact.rank.name.lower()})" for fact in self.facts.values())

    def value(self, field: Field) -> str | None:
        fact = self.facts.get(field)
        return fact.value if fact else None

    def numbered_gpus(self) -> list[str]:
        return [fact.value for fact in self.facts.values() if isinstance(fact.subject, NumberedGpu)]

    def add(self, fact: Fact) -> None:
        earlier = self.facts.get(fact.subject)
        if earlier is None or _is_better(fact, earlier):
            self.facts[fact.subject] = fact

    def describes_a_stack(self) -> bool:
        if any(subject in self.facts for subject in _TELLING):
            return True
        return Field.PYTHON in self.facts and any(field in self.facts for field in _TELLING_BESIDE_PYTHON)


def blocks_of(facts: Sequence[Fact]) -> list[Block]:
    """Return the blocks in the order of the text. A machine that is pasted twice, or in parts, has one."""
    blocks: list[Block] = []
    for passage in _passages(facts):
        same_machine = _last_compatible(blocks, passage)
        if same_machine is not None:
            log.debug("joining to an earlier passage, which it does not contradict: %s", passage)
            for fact in passage.facts.values():
                same_machine.add(fact)
        elif len(blocks) < MOST_BLOCKS:
            log.debug("recognised: %s", passage)
            blocks.append(passage)
        else:
            raise InputError(f"The text describes over {MOST_BLOCKS} environments. Keep the one you mean.")
    return blocks


def _passages(facts: Sequence[Fact]) -> Iterator[Block]:
    """Cut the facts where a tool's output starts, and where an identifying subject comes a second time."""
    torch_ranks = [fact.rank for fact in facts if fact.subject is Field.TORCH]
    best_rank = max(torch_ranks, default=Rank.LABEL)
    if torch_ranks and best_rank > Rank.SENTENCE:
        log.debug("ignoring versions in sentences: beside a real report, they are about other machines")
        facts = [fact for fact in facts if fact.rank > Rank.SENTENCE]
    passage = Block()
    for fact in facts:
        if fact.subject is Field.TORCH and fact.rank < best_rank:
            fact = replace(fact, subject=Field.OTHER_TORCH)
        if passage.facts and _starts_a_passage(fact, passage, best_rank):
            yield passage
            passage = Block()
        passage.add(fact)
    yield passage


def _starts_a_passage(fact: Fact, passage: Block, least_rank: Rank) -> bool:
    if fact.subject is Field.START:
        return True
    earlier = passage.facts.get(fact.subject)
    if earlier is None or fact.subject not in _IDENTIFYING:
        return False
    return fact.rank >= least_rank and earlier.rank >= least_rank


def _last_compatible(blocks: Sequence[Block], passage: Block) -> Block | None:
    for block in reversed(blocks):
        if _may_be_one_machine(block, passage):
            return block
    return None


def _may_be_one_machine(first: Block, second: Block) -> bool:
    for subject in _IDENTIFYING:
        if _contradict(first.facts.get(subject), second.facts.get(subject)):
            return False
    # nvidia-smi's table is often cut short, so the GPUs are counted only in two whole reports.
    if Field.TORCH not in first.facts or Field.TORCH not in second.facts:
        return True
    first_count = len(first.numbered_gpus())
    second_count = len(second.numbered_gpus())
    return not first_count or not second_count or first_count == second_count


def _contradict(first: Fact | None, second: Fact | None) -> bool:
    """Whether two equally trusted facts disagree. A less trusted one is simply overruled."""
    if first is None or second is None:
        return False
    return first.rank == second.rank and not _agree(first, second)


def _is_better(fact: Fact, earlier: Fact) -> bool:
    """Whether it is more trusted, or else a fuller spelling of the same value."""
    if fact.rank != earlier.rank:
        return fact.rank > earlier.rank
    return len(fact.value) > len(earlier.value) and _agree(earlier, fact)


def _agree(first: Fact, second: Fact) -> bool:
    """Whether one value is the other, or a part of it: 2.4 of 2.4.1+cu121, or "NVIDIA A1..." of "NVIDIA A100"."""
    short, long = sorted((first.value, second.value), key=len)
    if isinstance(first.subject, NumberedGpu) or first.subject in (Field.GPU, Field.GPUS):
        return short.rstrip(". ") in long or long.rstrip(". ") in short
    return long == short or long.startswith((f"{short}.", f"{short}+"))
