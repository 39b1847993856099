"""Imports made once, before the forks.

torch is hidden until a repro imports it. It is handed over only if the repro has run nothing but imports and
definitions by then, and pytest's plugins and conftests have left the process as it was. Otherwise the fork is
abandoned, and the repro starts again in a new interpreter.
"""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import TYPE_CHECKING, Any, Callable, NoReturn

from ..job.shadows import modules_in, top_level
from . import origins
from .hidden import HiddenModules
from .history import first_action, is_users_doing
from .import_warnings import ImportWarnings
from .opening import opening_of

if TYPE_CHECKING:
    from .process_state import ProcessState


class Preloaded:
    def __init__(self) -> None:
        self.job_files: list[str] = []  # set in a fork
        self._hidden = HiddenModules(self._share_with_pytest)  # torch, and the installed packages that it imports
        self._hidden_files: dict[str, str] = {}  # the name of the module in each
        self._warnings = ImportWarnings()
        self._pytest_modules: set[str] = set()
        self._shared_packages: set[str] = set()  # hidden ones that pytest imports too, such as typing_extensions
        self._imported_packages: set[str] = set()  # all that the zygote has or looked for, the standard library's too
        self._zygote_path = set(sys.path)
        self._loaded_files: list[str] = []  # since the fork
        self._awaits_torch = True
        self._state_before_pytest: ProcessState | None = None
        self._is_pytest_starting = False  # until it imports one of the job's files
        self._abandon: Callable[[str], NoReturn] = sys.exit

    # In the zygote.

    def load_torch(self) -> None:
        with self._loading() as added, self._warnings.recording():
            importlib.import_module("torch")
        packages = {top_level(name) for name in added}
        installed = {package for package in packages if origins.is_installed(sys.modules.get(package))}
        self._hidden.hide(name for name in added if top_level(name) in installed)
        for name, module in self._hidden.modules.items():
            self._hidden_files[origins.attributes(module).get("__file__", "")] = name

    def load_pytest(self, do_imports: Callable[[], object]) -> None:
        with self._loading() as added:
            do_imports()
        shared = [name for name in added if top_level(name) in self._shared_packages]
        self._hidden.hide(shared)
        self._pytest_modules = set(added) - set(shared)

    @contextlib.contextmanager
    def _loading(self) -> Iterator[list[str]]:
        """Yield a list that afterwards holds the names of the modules that the block added."""
        names_before = set(sys.modules)
        added: list[str] = []
        sys.meta_path.insert(0, self._hidden)
        yield added
        sys.meta_path.remove(self._hidden)
        added += [name for name in sys.modules if name not in names_before]
        self._zygote_path.update(sys.path)
        self._imported_packages = {top_level(name) for name in [*sys.modules, *self._hidden.searched]} - {"__main__"}

    def _share_with_pytest(self, name: str) -> None:
        self._shared_packages.add(top_level(name))
        self._hidden.show(self._shared_packages)

    # In a fork.

    def forget_pytest(self) -> None:
        """Drop pytest and all that it imported, so that a script has only what it imports itself."""
        for name in self._pytest_modules:
            parent, _, child = name.rpartition(".")
            if parent not in self._pytest_modules:  # `importlib.metadata` must be an AttributeError again
                origins.attributes(sys.modules.get(parent)).pop(child, None)
            del sys.modules[name]

    def watch(self, abandon: Callable[[str], NoReturn]) -> None:
        """Start serving and checking the repro's imports. Call it before anything of the repro's runs."""
        # Not left until the import, which might never come, or only after the repro has seen the preload's traces.
        if self.job_files and not any(opening_of(file).imports_torch for file in self.job_files):
            abandon("it does not start by importing torch")
        self._abandon = abandon
        self._reseed()
        origins.attributes(sys.modules.get("multiprocessing.process"))["ORIGINAL_DIR"] = os.getcwd()
        self._hidden.on_import = self._hand_over
        sys.meta_path.insert(0, self._hidden)
        sys.addaudithook(self._audit)

    @property
    def packages(self) -> set[str]:
        """The top-level names of all that the zygote has imported, or looked for."""
        return self._imported_packages

    def module(self, name: str) -> ModuleType | None:
        """Return a preloaded module, without showing it."""
        return self._hidden.modules.get(name)

    def start_pytest(self) -> None:
        """Show the packages that pytest shares with torch, and remember what its plugins must leave alone."""
        from .process_state import ProcessState

        self._state_before_pytest = ProcessState()
        self._is_pytest_starting = True
        self._hidden.show(self._shared_packages)

    def refuse_shadows(self) -> None:
        for folder in sys.path:
            if folder in self._zygote_path:
                continue
            for name in modules_in(folder, among=self._imported_packages):
                self._abandon(f"its own module {name} has the name of a preloaded one")

    def _reseed(self) -> None:
        """Give this fork a random state of its own, as a new interpreter would have."""
        torch_generator = origins.attributes(self.module("torch")).get("default_generator")
        numpy_generator = self.module("numpy.random")
        for generator in (torch_generator, numpy_generator):
            if generator is not None:
                generator.seed()

    def _hand_over(self, name: str) -> None:
        if name != "torch":
            self._show_before_torch(top_level(name))
            return
        change = self._state_before_pytest.first_change() if self._state_before_pytest else None
        if change:
            self._abandon(f"a conftest or a plugin changes {change} before torch is imported")
        place = None if self._is_pytest_starting else first_action(self._loaded_files)
        if place:
            self._abandon(f"{place} runs before torch is imported")
        if self._warnings.could_raise():
            self._abandon("it turns warnings into errors, and importing torch warns")
        self.refuse_shadows()

        self._awaits_torch = False
        sys.meta_path.remove(self._hidden)
        self._hidden.show()
        self._warnings.replay()

    def _show_before_torch(self, package: str) -> None:
        self._refuse_unless_a_plugins(package)
        self._hidden.show({package})

    def _refuse_unless_a_plugins(self, library: str) -> None:
        """The order in which native libraries are loaded can matter. What a plugin loads for itself does not count."""
        if not self._is_pytest_starting or is_users_doing():
            self._abandon(f"it loads {library} before torch")

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Notice each file as it starts to run. Python calls this for every audit event, so it must stay cheap."""
        if not self._awaits_torch:
            return
        if event == "exec":
            self._note_file(getattr(arguments[0], "co_filename", "<unknown>"))
        elif event == "import" and arguments[1] and not origins.is_standard(arguments[1]):  # an extension module's file
            self._refuse_unless_a_plugins(arguments[0])
            self._note_file(arguments[1])
        elif event == "ctypes.dlopen" and arguments[0]:
            self._refuse_unless_a_plugins(os.path.basename(arguments[0]))

    def _note_file(self, file: str) -> None:
        if file.startswith("<"):  # generated code, for which the file that ran it answers
            return
        name = self._hidden_files.get(file)
        if name in self._hidden.modules:  # an import hook has come before ours, and native code cannot be loaded twice
            self._abandon(f"it loads {name} in its own way")
        if file in self.job_files:
            self._is_pytest_starting = False
        if not self._is_pytest_starting:
            self._loaded_files.append(file)
