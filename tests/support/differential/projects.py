"""Has hypothesis put projects together from the features."""

import itertools
import textwrap
from dataclasses import dataclass
from string import Template

from hypothesis import strategies as st
from support.differential import features

PACKAGE = "tests/package"
LINK = "tests/linked"
BEHIND_THE_LINK = ".elsewhere"


@dataclass(frozen=True)
class Project:
    files: dict[str, str]
    has_main: dict[str, bool]  # for each file that may be a script
    target: str = "tests"
    jobs: int = 1

    def write(self, folder):
        (folder / BEHIND_THE_LINK).mkdir(parents=True)
        (folder / "tests").mkdir()
        (folder / LINK).symlink_to(f"../{BEHIND_THE_LINK}")
        for name, text in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")

    def __str__(self):
        files = [f"==> {name} <==\n{text}" for name, text in self.files.items()]
        return "\n".join([*files, f"repromatrix run {self.target} -j {self.jobs}"])


def projects():
    # Hypothesis's own draws give many near copies of each example, and here an example costs seconds.
    return st.randoms(use_true_random=True).map(lambda random: _Builder(random).project())


class _Builder:
    def __init__(self, random):
        self._random = random
        self._numbers = itertools.count(1)
        self._chance_of_fault = random.choice([0.03, 0.15, 0.4])  # one failure hides another from the exit status

    def project(self):
        files = {**features.COMMON_FILES, **self._configuration()}
        has_main = {}
        for _ in range(self._random.randint(2, 4)):
            folder = self._random.choice(features.FOLDERS)
            name = self._fill(self._random.choice(features.FILE_NAMES)).strip()
            path = f"{folder}/{name}"
            has_main[path] = self._random.random() < 0.5
            files[path] = self._source(has_main[path])
            if "_bases" in files[path]:
                files[f"{folder}/_bases.py"] = self._fill(features.HELPER)
            if folder == PACKAGE:
                files[f"{folder}/__init__.py"] = ""
        return Project(files, has_main, target=self._random.choice(["tests", "."]), jobs=self._random.choice([1, 2]))

    def _source(self, has_main):
        parts = [*self._some_of(features.STATEMENTS, most=1), *self._some_of(features.TESTS, most=3)]
        text = "\n".join([features.IMPORTS, *map(self._fill, parts)])
        if has_main:
            block = self._fill(self._random.choice(list(features.MAIN_BLOCKS.values())))
            text += '\nif __name__ == "__main__":\n' + textwrap.indent(block, "    ")
        return text

    def _configuration(self):
        settings = self._some_of(features.SETTINGS, most=5)
        addopts = " ".join(setting.addopts for setting in settings if setting.addopts)
        ini = ["[pytest]", "markers = slow", f"addopts = {addopts}"]
        ini += [setting.ini for setting in settings if setting.ini]
        files = {self._random.choice(features.INI_FILES): "\n".join(ini) + "\n"}

        hooks = [self._fill(setting.conftest) for setting in settings if setting.conftest]
        if hooks:
            files["tests/conftest.py"] = "\n".join(["import pytest\n", *hooks])
        for setting in settings:
            files.update({name: self._fill(text) for name, text in setting.files.items()})
        return files

    def _some_of(self, table, most):
        return self._random.sample(list(table.values()), self._random.randint(0, most))

    def _fill(self, text):
        template = Template(textwrap.dedent(text).strip() + "\n")
        return template.substitute(n=next(self._numbers), ok=self._random.random() > self._chance_of_fault)
