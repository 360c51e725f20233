"""The first process of a lab: makes the namespaces, then runs the function that it is sent.

This process stays outside the new PID namespace and its child is PID 1 there. Each dies with its
parent, and the kernel ends a PID namespace with its PID 1, so nothing can outlive the caller.
"""

import gc
import os
import resource
import signal
import sys
from multiprocessing.connection import Connection
from pathlib import Path

from ovslab.lab.sandbox import linux

NAMESPACES = ("net", "mnt", "pid")


def namespace_ids() -> dict[str, int]:
    return {kind: Path(f"/proc/self/ns/{kind}").stat().st_ino for kind in NAMESPACES}


def confirm_isolation(outside: dict[str, int]) -> None:
    """Refuse to go on unless nothing that we do by process id or interface can reach the host."""
    shared = [kind for kind, number in namespace_ids().items() if number == outside[kind]]
    if shared:
        raise OSError(f"the lab shares its {' and '.join(shared)} namespace with the host")
    if os.getpid() != 1 or str(Path("/proc/self").readlink()) != "1":
        raise OSError("the lab has no /proc of its own")


def _unshare() -> None:
    flags = linux.CLONE_NEWNET | linux.CLONE_NEWNS | linux.CLONE_NEWPID
    uid, gid = os.geteuid(), os.getegid()
    if uid == 0:
        linux.unshare(flags)
        return
    linux.unshare(flags | linux.CLONE_NEWUSER)
    for name, text in (("setgroups", "deny"), ("uid_map", f"0 {uid} 1"), ("gid_map", f"0 {gid} 1")):
        Path("/proc/self", name).write_text(text)


def _mount_our_own() -> None:
    linux.mount("none", "/", None, linux.MS_REC | linux.MS_PRIVATE)
    linux.mount("proc", "/proc", "proc", linux.MS_HARDENED)
    linux.mount("sysfs", "/sys", "sysfs", linux.MS_HARDENED)
    # A fresh /run hides the sockets of the host's OVS, and our scratch files die with the lab.
    # Some desktops mount users' disks below it, and those must stay.
    disks = os.open("/run/media", os.O_PATH) if Path("/run/media").is_dir() else None
    linux.mount("tmpfs", "/run", "tmpfs")
    if disks is not None:
        Path("/run/media").mkdir()
        linux.mount(f"/proc/self/fd/{disks}", "/run/media", None, linux.MS_BIND | linux.MS_REC)


def _supervise(child: int) -> None:
    """When this returns, the kernel has reaped every process of the lab."""
    signal.signal(signal.SIGTERM, lambda *_: os.kill(child, signal.SIGKILL))
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
    os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.waitpid(child, 0)


def main(descriptor: int) -> None:
    os.set_inheritable(descriptor, False)
    caller = Connection(descriptor)
    outside = namespace_ids()
    try:
        _unshare()
        linux.die_with_parent()
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        if child := os.fork():
            caller.close()
            return _supervise(child)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
        linux.die_with_parent()
        _mount_our_own()
        confirm_isolation(outside)
    except OSError as error:
        return caller.send(error.strerror or str(error))
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65536), most_files))
    try:
        # Work comes only after this, so a caller that died before `die_with_parent` sends none.
        caller.send(None)
        sys.path[:] = caller.recv()
        gc.disable()  # Its modules are imported now, which collecting would only slow.
        function, arguments = caller.recv()
        gc.freeze()
        gc.enable()
        function(caller, *arguments)
    except (EOFError, ConnectionError):
        pass


if __name__ == "__main__":
    main(int(sys.argv[1]))
    sys.stdout.flush()
    os._exit(0)
