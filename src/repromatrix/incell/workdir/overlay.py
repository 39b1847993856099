"""Copies of the project that are overlayfs mounts, in a mount namespace that only this cell sees."""

from __future__ import annotations

import contextlib
import enum
import os
import re
import stat

from ..system.processes.linux import libc
from .copying import keep_mode_and_times, keep_times, link_target, make_writable
from .removal import remove
from .survey import Project, Survey, below

_CLONE_NEWNS = 0x00020000
_CLONE_NEWUSER = 0x10000000
_MS_REC = 0x4000
_MS_SLAVE = 0x80000
_MOUNTINFO_MOUNT_POINT = 4  # its place on a line of /proc/PID/mountinfo. See proc(5).
_OCTAL_ESCAPE = re.compile(rb"\\([0-7]{3})")  # "\040" for a space
_WHITEOUT = os.makedev(0, 0)  # a character device with this number hides the project's entry of the same name
_MARKS_OF_A_REPLACED_FOLDER = (".overlay.opaque", ".overlay.redirect")


class Privilege(enum.Enum):
    """What allows this process to mount."""

    ADMINISTRATOR = enum.auto()
    USER_NAMESPACE = enum.auto()


def enter_namespace(project: Project, survey: Survey, scratch: str) -> Privilege | None:
    """Move this process to where it can mount overlays. If the system allows none, change nothing and return None."""
    if below(project.real_root, scratch) is not None or _has_mounts_below(project.real_root):
        return None
    for privilege in Privilege:
        if can_change_all(survey, privilege) and _works_in_a_fork(project, scratch, privilege):
            _unshare(privilege)
            return privilege
    return None


def can_change_all(survey: Survey, privilege: Privilege) -> bool:
    """Whether an overlay would let the files be changed. It does not if a user namespace lacks their owner or group."""
    if privilege is Privilege.ADMINISTRATOR:
        return True
    own_ids = (os.geteuid(), os.getegid())
    statuses = [*survey.folders.values(), *survey.files.values(), *survey.links.values()]
    return all((status.st_uid, status.st_gid) == own_ids for status in statuses)


def mount_copy(project: Project, survey: Survey, privilege: Privilege, layers: str, copy: str) -> str:
    """Mount the project at `copy`, and return the upper layer: the folder in `layers` that takes every change."""
    upper = _make_layers(layers)
    _prepare_upper_layer(project, survey, upper, copy)
    _mount(project, privilege, layers, copy)
    return upper


def stands_for_the_original(upper_folder: str, original: str) -> bool:
    """Whether a folder is in the upper layer only because something in it changed."""
    status = os.lstat(upper_folder)
    original_status = os.lstat(original)
    if not stat.S_ISDIR(status.st_mode):
        return False
    if status.st_mode != original_status.st_mode:
        return False
    if (status.st_uid, status.st_gid) != (original_status.st_uid, original_status.st_gid):
        return False
    return not any(name.endswith(_MARKS_OF_A_REPLACED_FOLDER) for name in os.listxattr(upper_folder))


def _has_mounts_below(real_root: str) -> bool:
    """Whether an overlay would lack part of the project, since it shows one file system only."""
    try:
        with open("/proc/self/mountinfo", "rb") as file:
            lines = file.readlines()
    except OSError:
        return True
    for line in lines:
        escaped = line.split(b" ")[_MOUNTINFO_MOUNT_POINT]
        mount_point = _OCTAL_ESCAPE.sub(lambda match: bytes([int(match[1], 8)]), escaped)
        if below(real_root, os.fsdecode(mount_point)):
            return True
    return False


def _works_in_a_fork(project: Project, scratch: str, privilege: Privilege) -> bool:
    """Try it all in a child, because a namespace cannot be left again."""
    trial = os.path.join(scratch, "overlay-trial")
    pid = os.fork()
    if not pid:
        try:
            _try_overlay(project, trial, privilege)
            os._exit(0)
        finally:
            os._exit(1)
    _, status = os.waitpid(pid, 0)
    with contextlib.suppress(OSError):
        remove(trial)
    return status == 0


def _try_overlay(project: Project, trial: str, privilege: Privilege) -> None:
    _unshare(privilege)
    upper = _make_layers(trial)
    # Without these two, the mount may succeed and then fail a job that removes a folder.
    family = "trusted" if privilege is Privilege.ADMINISTRATOR else "user"
    os.setxattr(upper, f"{family}.trial", b"")
    os.mknod(os.path.join(upper, "whiteout"), stat.S_IFCHR, _WHITEOUT)

    copy = os.path.join(trial, "copy")
    os.mkdir(copy)
    _mount(project, privilege, trial, copy)
    os.utime(copy)  # an overlay that is unhappy with its layers is mounted read-only


def _unshare(privilege: Privilege) -> None:
    if privilege is Privilege.ADMINISTRATOR:
        _check(libc.unshare(_CLONE_NEWNS), "unshare")
    else:
        user = os.geteuid()
        group = os.getegid()
        _check(libc.unshare(_CLONE_NEWUSER | _CLONE_NEWNS), "unshare")
        _write("/proc/self/setgroups", "deny")
        _write("/proc/self/uid_map", f"{user} {user} 1")
        _write("/proc/self/gid_map", f"{group} {group} 1")
    # No mount of ours gets out. The host's still come in, or folders that are mounted on first use would be empty.
    _check(libc.mount(None, b"/", None, _MS_REC | _MS_SLAVE, None), "mount")


def _make_layers(layers: str) -> str:
    upper = os.path.join(layers, "upper")
    os.makedirs(upper)
    os.mkdir(os.path.join(layers, "work"))
    return upper


def _prepare_upper_layer(project: Project, survey: Survey, upper: str, copy: str) -> None:
    """Hide what is left out, and turn absolute links away from the real project."""
    folders = {""}

    def make_room_for(path: str) -> str:
        folder = os.path.dirname(path)
        os.makedirs(os.path.join(upper, folder), exist_ok=True)
        while folder:
            folders.add(folder)
            folder = os.path.dirname(folder)
        return os.path.join(upper, path)

    for path in project.left_out:
        is_hidden_already = any(below(folder, path) for folder in project.left_out)
        if not is_hidden_already and os.path.isdir(project.real(os.path.dirname(path))):
            os.mknod(make_room_for(path), stat.S_IFCHR, _WHITEOUT)

    for link, status in survey.links.items():
        with contextlib.suppress(FileNotFoundError):
            target = link_target(project, link, copy)
            if below(copy, target) is not None:
                os.symlink(target, make_room_for(link))
                keep_times(os.path.join(upper, link), status)

    for folder in sorted(folders, reverse=True):
        keep_mode_and_times(os.path.join(upper, folder), os.stat(project.real(folder)))
    make_writable(upper)


def _mount(project: Project, privilege: Privilege, layers: str, copy: str) -> None:
    work = os.path.join(layers, "work")
    folders = {"lowerdir": project.real_root, "upperdir": os.path.join(layers, "upper"), "workdir": work}
    # redirect_dir lets the project's folders be renamed. The kernel refuses it in a user namespace.
    options = "redirect_dir=on" if privilege is Privilege.ADMINISTRATOR else "userxattr"
    with contextlib.ExitStack() as stack:
        for option, folder in folders.items():
            # By descriptor, since commas and colons in a path would be read as separators.
            descriptor = os.open(folder, os.O_PATH)
            stack.callback(os.close, descriptor)
            options += f",{option}=/proc/self/fd/{descriptor}"
        try:
            _mount_overlay(copy, f"{options},volatile")  # or unmounting waits for the whole disk to be synced
        except OSError:
            _mount_overlay(copy, options)  # before Linux 5.10
    # The kernel makes folders here with no permissions, which would stop `clean` from removing them after a kill.
    for folder, subfolders, _ in os.walk(work):
        for name in subfolders:
            os.chmod(os.path.join(folder, name), stat.S_IRWXU)


def _mount_overlay(copy: str, options: str) -> None:
    _check(libc.mount(b"overlay", os.fsencode(copy), b"overlay", 0, options.encode()), "mount")


def _check(result: int, call: str) -> None:
    if result != 0:
        raise OSError(f"{call} failed")


def _write(path: str, text: str) -> None:
    with open(path, "w") as file:
        file.write(text)
