"""Whether a report's words call what follows them right, or wrong."""

from __future__ import annotations

import re
from enum import Enum, auto

_CURED = (
    r"(?:(?:error|crash|problem|bug|issue|it) )?(?:disappears|goes away|is gone)"
    r"|(?:no|without(?: any?)?) (?:error|crash|problem|issue|failure)s?"
)
_WORKS = (
    r"work.?around|for now|works|(?:is|runs) (?:fine|ok)|fine|(?:proposed|possible|suggested|potential|the) "
    r"(?:fix|solution|patch)|fixe[sd]|can be avoided|to avoid"
)
_IS_WANTED = (
    r"expect(?:ed|s)?|should|would|ought|want(?:ed)?|desired|correct(?:ly)?|rightly|right (?:answer|result|output)"
    r"|good|used to|instead of(?=:?$)"
)
_GOES_WRONG = (
    r"not|\w+n't|fail\w*|throws?|raises|errors|crash\w*|breaks|broken|wrong\w*|incorrect\w*|unexpected\w*|garbage|bad"
    r"|bugg?y?|actual\w*|reproduc\w+|instead(?! of)"
)
_CONTRAST = re.compile(r"\b(?:but|however|while|whereas|though|yet)\b", re.IGNORECASE)
# What a report holds its own result against. Its words alone do not say which side is at fault.
_A_YARDSTICK = (
    r"numpy|scipy|jax|tensorflow|eager|reference|before|(?:on|with) (?:the |a )?(?:cpu|gpu|cuda)|^\W*(?:cpu|gpu|cuda)"
)
_THE_SUBJECT = r"(?:py)?torch(?! ?v?\d)|compil\w+|after"


class Stance(Enum):
    RIGHT = auto()
    WRONG = auto()
    YARDSTICK = auto()
    NONE = auto()


def stance_of(words: str) -> Stance:
    """Of output. The last clause is the one that leads up to it."""
    *earlier, clause = _CONTRAST.split(_last_sentence(words))
    if _has(_GOES_WRONG, re.sub(_CURED, "", clause, flags=re.IGNORECASE)):
        return Stance.WRONG
    if _has(f"{_CURED}|{_WORKS}|{_IS_WANTED}", clause):
        return Stance.RIGHT
    if _has(_A_YARDSTICK, clause) and not _has(_THE_SUBJECT, clause):
        return Stance.YARDSTICK
    return Stance.WRONG if earlier else Stance.NONE


def is_only_wanted(words: str) -> bool:
    """Of an error: whether it should be raised, and not that it is. "Raises" and "fails" then say nothing."""
    clause = _CONTRAST.split(_last_sentence(words))[-1]
    *earlier, after_the_wish = re.split(rf"\b(?:{_IS_WANTED})\b", clause, flags=re.IGNORECASE)
    return bool(earlier) and not _has(r"not|\w+n't|instead|actual\w*", after_the_wish)


def is_a_cure(words: str) -> bool:
    """Of code, which is left out only if nothing in the sentence speaks against it."""
    sentence = _last_sentence(words)
    rest = re.sub(_CURED, "", sentence, flags=re.IGNORECASE)
    return _has(f"{_CURED}|{_WORKS}", sentence) and not _has(_GOES_WRONG, rest) and not _CONTRAST.search(rest)


def heads_what_is_expected(heading: str) -> bool:
    return bool(re.fullmatch(r"##+\W*expected(?: \w+)?\W*", heading, re.IGNORECASE))


def _last_sentence(words: str) -> str:
    return re.split(r"(?<=[.!?]) ", words)[-1]


def _has(choices: str, text: str) -> bool:
    return bool(re.search(rf"(?<!\w)(?:{choices})(?!\w)", text, re.IGNORECASE))
