"""Boots a kernel with virtme-ng and QEMU. Both run in a sandbox, so neither outlives us."""

import fcntl
import os
import shlex
import subprocess
import sys
from multiprocessing.connection import Connection
from pathlib import Path

from ovslab.lab.guest.needs import QEMU
from ovslab.lab.sandbox.box import sandbox

_MOST_CPUS, _MEMORY = 8, "2G"
_KVM_GET_API_VERSION, _KVM_SECONDS = 0xAE00, 10
_FATAL = ("oops=panic", "softlockup_panic=1", "loglevel=5")
# Emulated, every reading of the HPET and every switch of page tables is slow.
_EMULATED = ("tsc=reliable", "mitigations=off", "nokaslr")
_CACHED = "version=9p2000.L,trans=virtio,access=any,msize=524288,cache=loose"
_kvm_boots: bool | None = None


def cpus() -> int:
    return min(len(os.sched_getaffinity(0)), _MOST_CPUS)


def has_kvm() -> bool:
    if os.environ.get("OVSLAB_KVM") == "0":
        return False
    try:
        with os.fdopen(os.open("/dev/kvm", os.O_RDWR), "rb") as device:
            return fcntl.ioctl(device, _KVM_GET_API_VERSION) > 0
    except OSError:
        return False


def uses_kvm(image: Path) -> bool:
    """Some virtual machines offer a KVM that boots no ordinary kernel, so it is tried.

    The first kernel decides for all, since the sides of a comparison must run alike.
    """
    global _kvm_boots
    if _kvm_boots is None and has_kvm():
        with sandbox(_try_kvm, image) as box:
            _kvm_boots = box.receive(120)
    return bool(_kvm_boots)


def _try_kvm(caller: Connection, image: Path) -> None:
    """Having no root, the kernel panics as soon as it is up."""
    argv = [QEMU, "-accel", "kvm", "-cpu", "host", "-m", "512M", "-nographic", "-no-reboot"]
    argv += ["-net", "none", "-kernel", str(image), "-append", "console=ttyS0 panic=-1"]
    try:
        console = subprocess.run(argv, capture_output=True, timeout=_KVM_SECONDS).stdout
    except subprocess.TimeoutExpired as late:
        console = late.stdout or b""
    caller.send(b"Linux version" in console)


def run(caller: Connection, image: Path, kvm: bool, port: int) -> None:
    """In its sandbox. The socket `port` leads to the agent, and the console is our output."""
    start = ["sh", Path(__file__).with_name("start.sh"), _CACHED, sys.executable, modules_of(image)]
    script = shlex.join(map(str, start))
    argv = [sys.executable, "-P", "-m", "virtme.commands.run", "--kimg", str(image)]
    argv += ["--mods=auto", "--force-9p", "--show-boot-console", *["--disable-kvm"] * (not kvm)]
    argv += [f"--memory={_MEMORY}", f"--cpus={cpus()}", f"--script-sh={script}"]
    options = (*_FATAL, f"rootflags={_CACHED}", *(() if kvm else _EMULATED))
    argv += [f"--kopt={option}" for option in options]
    argv += ["--qemu-opts", "-chardev", f"socket,id=ovslab,fd={port}"]
    argv += ["-device", "virtio-serial-pci", "-device", "virtserialport,name=ovslab,chardev=ovslab"]
    argv += ["-fsdev", "local,id=files,path=/,security_model=none,readonly=on,multidevs=remap"]
    argv += ["-device", "virtio-9p-pci,fsdev=files,mount_tag=files"]
    # QEMU opens its output again for each stream, and in a file they would overwrite each other.
    with subprocess.Popen(
        argv,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        pass_fds=[port],
        env={**os.environ, "TMPDIR": "/run"},  # Which goes with the sandbox.
    ) as virtme:
        assert virtme.stdout
        while said := os.read(virtme.stdout.fileno(), 65536):
            os.write(1, said)


def modules_of(image: Path) -> Path:
    return image.parent.parent / "lib/modules" / image.name.removeprefix("vmlinuz-")
