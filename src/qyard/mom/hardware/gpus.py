"""Finds NVIDIA GPUs through NVML."""

import os
from collections.abc import Callable
from typing import NamedTuple

from qyard.mom.hardware.machine import first_line


class Gpu(NamedTuple):
    # CUDA numbers devices in an order of its own, but takes these names too.
    uuid: str
    numa_node: int


def find_gpus(warn: Callable[[str], None]) -> list[Gpu]:
    """If the MoM itself was given CUDA_VISIBLE_DEVICES, only those."""
    has_driver = os.path.exists("/dev/nvidiactl")
    try:
        import pynvml
    except ImportError:
        if has_driver:
            warn("this host's GPUs are not offered to jobs: run `pip install '.[gpu]'` in qyard's checkout")
        return []
    try:
        pynvml.nvmlInit()
        count = pynvml.nvmlDeviceGetCount()
    except pynvml.NVMLError as error:
        if has_driver:
            warn(f"this host's GPUs are not offered to jobs: NVML says {error}")
        return []
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    found = []
    for index in range(count):
        try:
            handle = pynvml.nvmlDeviceGetHandleByIndex(index)
            uuid, bus = pynvml.nvmlDeviceGetUUID(handle), pynvml.nvmlDeviceGetPciInfo(handle).busId
        except pynvml.NVMLError as error:
            warn(f"GPU {index} is not offered to jobs: NVML says {error}")
            continue
        if visible is None or {str(index), uuid} & set(visible.split(",")):
            # NVML writes the PCI domain with eight digits, and the kernel with four.
            numa_node = first_line(f"/sys/bus/pci/devices/{os.fsdecode(bus).lower()[-12:]}/numa_node")
            found.append(Gpu(uuid, int(numa_node or -1)))
    pynvml.nvmlShutdown()
    return found
