"""Finds NVIDIA GPUs through NVML."""

import os
from collections.abc import Callable
from typing import NamedTuple

from qyard.keeper.control.gpu_fence import may_have_gpus
from qyard.mom.hardware.machine import first_line


class Gpu(NamedTuple):
    # CUDA numbers devices in an order of its own, but takes these names too.
    uuid: str
    numa_node: int
    # Of its device file.
    minor: int = 0


class Gpus(NamedTuple):
    offered: list[Gpu]
    # The minor numbers of all, offered or not.
    minors: set[int]


def find_gpus(warn: Callable[[str], None]) -> Gpus | None:
    """None on a host without a driver. If the MoM itself was given CUDA_VISIBLE_DEVICES, only those are offered."""
    if not may_have_gpus():
        return None
    import pynvml  # It is slow to load.

    try:
        pynvml.nvmlInit()
        count = pynvml.nvmlDeviceGetCount()
    except pynvml.NVMLError as error:
        warn(f"no GPU is offered to jobs: NVML says {error}")
        return Gpus([], set())
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    found = Gpus([], set(range(count)))
    for index in range(count):
        try:
            handle = pynvml.nvmlDeviceGetHandleByIndex(index)
            uuid, bus = pynvml.nvmlDeviceGetUUID(handle), pynvml.nvmlDeviceGetPciInfo(handle).busId
            # Under WSL a GPU has no file of its own.
            minor = index if os.path.exists("/dev/dxg") else pynvml.nvmlDeviceGetMinorNumber(handle)
        except pynvml.NVMLError as error:
            warn(f"GPU {index} is not offered to jobs: NVML says {error}")
            continue
        found.minors.add(minor)
        if visible is None or {str(index), uuid} & set(visible.split(",")):
            # NVML writes the PCI domain with eight digits, and the kernel with four.
            numa_node = first_line(f"/sys/bus/pci/devices/{os.fsdecode(bus).lower()[-12:]}/numa_node")
            found.offered.append(Gpu(uuid, int(numa_node or -1), minor))
    pynvml.nvmlShutdown()
    return found
