"""The packages that a report's code needs, and the versions that its text names. Only names and numbers are taken."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from repromatrix.stack import builds
from repromatrix.stack.companions import companions_of
from repromatrix.triage.issue.code.snippets import parsed
from repromatrix.triage.issue.patterns import TORCH_VERSION
from repromatrix.util.versions import minor_of, sort_key

MOST_PACKAGES = 12

_DISTRIBUTIONS = {
    "Bio": "biopython",
    "PIL": "pillow",
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python-headless",
    "dateutil": "python-dateutil",
    "functorch": "torch",
    "pkg_resources": "setuptools",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "torchgen": "torch",
    "yaml": "pyyaml",
}
# A reporter's own files are called so. Whatever has such a name on an index is something else.
_OWN_MODULE = re.compile(
    r"_.*|my_?[a-z_]*|(?:app|common|config|core|data|dataset|helper|layer|lib|main|model|module|net|network|repro|src"
    r"|test|tool|train|util)s?(?<!datasets)"
)
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,60}(?<![_-])")
_VERSION = r"v?(\d{1,4}(?:\.\d{1,4}){1,3}(?:(?:a|b|rc|\.post)\d{1,3})?)(?![\d.]*\d)"
_HINT = re.compile(r"[\[(]e\.?g\.?[^\])]{0,80}[\])]:?")  # of an issue template
_INSTALL = re.compile(r"\bpip3? install ([^&|;#]*)")
_TAKES_A_VALUE = re.compile(r"-[rceift]|--(?:[a-z-]*(?:url|links|host|binary)|requirement|constraint|editable|target)")
_REQUIREMENT = re.compile(rf"['\"]?({_NAME.pattern})(?:\[[\w,-]*\])?(?:[=<>~!]=?[\w.*+,=<>]+)?['\"]?")
_NAMED_TORCH = re.compile(rf"(?<![\w./-])(?:py)?torch(?:[ _]version)?[ :=|-]{{0,4}}v?({TORCH_VERSION})", re.IGNORECASE)
_OWN_TORCH = re.compile(
    rf"(?:I am|I'm|we are|we're) (?:on|using|running) (?:py)?torch v?({TORCH_VERSION})", re.IGNORECASE
)
_BARE_VERSION = re.compile(
    r"(?:^|\(|\b(?:on|in|with|to|from|since|and|than) )v?([12]\.\d{1,2}\.\d)(?![\w.]*\w)", re.IGNORECASE
)


@dataclass(frozen=True)
class Package:
    name: str
    reported: str | None = None
    others: Sequence[str] = ()  # further versions that the text names

    @property
    def is_companion(self) -> bool:
        return self.name in companions_of(builds.releases()[-1])


def pins_of(packages: Sequence[Package], *, is_reporters_torch: bool) -> dict[str, str]:
    """Return the reported versions as axes. A companion's holds only for the reporter's torch."""
    pinned = [package for package in packages if is_reporters_torch or not package.is_companion]
    return {f"packages.{package.name}": package.reported for package in pinned if package.reported}


def distribution_of(module: str) -> str | None:
    """Return None for what no index should be asked for."""
    if module in sys.stdlib_module_names or _OWN_MODULE.fullmatch(module):
        return _DISTRIBUTIONS.get(module)
    return _DISTRIBUTIONS.get(module) or (canonicalize_name(module) if _NAME.fullmatch(module) else None)


def imported_by(code: str) -> list[str]:
    """Return distributions, in the order of their imports."""
    modules = []
    for node in ast.walk(parsed(code) or ast.Pass()):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules.append(node.module)
    if re.search(r"\.numpy\(|from_numpy", code):
        modules.append("numpy")
    names = [distribution_of(module.partition(".")[0]) for module in modules]
    return list(dict.fromkeys(filter(None, names)))


def packages_for(code: str, lines: Sequence[str]) -> list[Package]:
    """Return all but torch: those that the code imports, and those that the text installs."""
    lines = [_HINT.sub("", line) for line in lines]
    names = dict.fromkeys([*imported_by(code), *_installed_in(lines)])
    wanted = [name for name in names if name not in ("torch", "pytorch", "pip")]
    return [_with_versions(name, lines) for name in wanted[:MOST_PACKAGES]]


def _installed_in(lines: Sequence[str]) -> Iterator[str]:
    for line in lines:
        command = _INSTALL.search(line)
        # In a sentence, the next words would be taken for packages.
        if not command or line[: command.start()].strip("$!% ") not in ("", "python -m", "python3 -m", "uv"):
            continue
        words = command[1].split()
        for before, word in zip(["", *words], words, strict=False):
            requirement = _REQUIREMENT.fullmatch(word)
            if requirement and not _TAKES_A_VALUE.fullmatch(before):
                yield canonicalize_name(requirement[1])


def _with_versions(name: str, lines: Sequence[str]) -> Package:
    """Of several versions that are stated alike, the newest is the reporter's: most reports follow an upgrade."""
    spelt = r"(?<![\w./-])" + name.replace("-", "[-_]") + r"(?:\[[\w,-]*\])?(?:\.__version__|[ _]version)?"
    stated = re.compile(
        rf"{spelt}(?: ?(?:==?|:|\|) ?{_VERSION}| {_VERSION}(?:\+\w+)?(?:$| ?[,;|(]| \S*_))", re.IGNORECASE
    )
    mentioned = re.compile(rf"{spelt} (?:is )?{_VERSION}", re.IGNORECASE)
    heading = re.compile(rf"(?:python and )?{spelt}s?:?", re.IGNORECASE)

    firmly: list[str] = []
    loosely: list[str] = []
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        line = f"{name}: {following}" if heading.fullmatch(line) else line
        firmly += [match[1] or match[2] for match in stated.finditer(line)]
        loosely += mentioned.findall(line)
    reported = max(firmly or loosely, key=sort_key, default=None)
    return Package(name, reported, [version for version in dict.fromkeys(firmly + loosely) if version != reported])


def torch_versions_in(lines: Sequence[str], *, others: Sequence[Package]) -> list[str]:
    """Return the releases of torch that the text names: the reporter's own, and then the newest first."""
    lines = [_HINT.sub("", line) for line in lines]
    taken = {version for package in others for version in (package.reported, *package.others)}
    named = {version for line in lines for version in _NAMED_TORCH.findall(line) if not version.startswith("0.")}
    bare = {version for line in lines for version in _BARE_VERSION.findall(line)} & set(builds.releases()) - taken
    in_full = {minor_of(version) for version in named | bare if version != minor_of(version)}
    own = {version for line in lines for version in _OWN_TORCH.findall(line)}
    return sorted((named | bare) - in_full, key=lambda version: (version in own, sort_key(version)), reverse=True)
