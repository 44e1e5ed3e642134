"""Keeps a cgroup's processes from opening some of the GPUs, whatever their environment says."""

import ctypes
import errno
import os
import struct

MAJOR = 195
_SIGNS_OF_A_DRIVER = ("/dev/nvidiactl", "/proc/driver/nvidia", "/dev/dxg")
# From linux/bpf.h. The C library has no wrapper for this call.
_SYS_BPF = {"x86_64": 321, "aarch64": 280, "riscv64": 280, "ppc64le": 361}
_LOAD, _ATTACH, _DETACH = 5, 8, 9
_DEVICE_PROGRAM, _DEVICE_HOOK, _BESIDE_OTHERS, _CHARACTER_DEVICE = 15, 6, 2, 2
_READ, _AND, _SET, _SKIP_IF, _SKIP_UNLESS, _RETURN = 0x61, 0x57, 0xB7, 0x15, 0x55, 0x95


def may_have_gpus() -> bool:
    return "CUDA_VISIBLE_DEVICES" in os.environ or any(map(os.path.exists, _SIGNS_OF_A_DRIVER))


class Filter:
    """Version 2 of cgroups asks a BPF program whether a device may be opened. Raises OSError."""

    def __init__(self, cgroup: int, minors: list[int]) -> None:
        """`cgroup` is a descriptor of its folder."""
        code, licence = ctypes.create_string_buffer(text := _program(minors)), ctypes.create_string_buffer(b"MIT")
        self._program = _bpf(_LOAD, "IIQQ", _DEVICE_PROGRAM, len(text) // 8, *map(ctypes.addressof, (code, licence)))
        self._cgroup = cgroup
        try:
            _bpf(_ATTACH, "IIII", cgroup, self._program, _DEVICE_HOOK, _BESIDE_OTHERS)
        except OSError:
            os.close(self._program)
            raise

    def lift(self) -> None:
        _bpf(_DETACH, "III", self._cgroup, self._program, _DEVICE_HOOK)
        os.close(self._program)


def _program(minors: list[int]) -> bytes:
    """Register 1 points to the device's type, major and minor number. Register 0 is the answer."""
    answer, value, value_from_device, count = 0, 2, 0x12, len(minors)
    steps = [
        (_SET, answer, 0, 1),
        (_READ, value_from_device, 0, 0),
        (_AND, value, 0, 0xFFFF),
        (_SKIP_UNLESS, value, count + 3, _CHARACTER_DEVICE),
        (_READ, value_from_device, 4, 0),
        (_SKIP_UNLESS, value, count + 1, MAJOR),
        (_READ, value_from_device, 8, 0),
        *((_SKIP_IF, value, count - at, minor) for at, minor in enumerate(minors)),
        (_RETURN, 0, 0, 0),
        (_SET, answer, 0, 0),
        (_RETURN, 0, 0, 0),
    ]
    return b"".join(struct.pack("BBhi", *step) for step in steps)


def _bpf(command: int, layout: str, *fields: int) -> int:
    if (number := _SYS_BPF.get(os.uname().machine)) is None:
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))
    attributes = ctypes.create_string_buffer(struct.pack(layout, *fields), 128)
    result: int = ctypes.CDLL(None, use_errno=True).syscall(number, command, attributes, len(attributes))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
