"""This host as the MoM offers it: its hardware, its configuration and its vnodes."""

import os
import sys
from collections.abc import Callable
from functools import cached_property

from qyard.home import Home
from qyard.model.messages import Inventory
from qyard.mom import config, folders
from qyard.mom.hardware import machine
from qyard.mom.hardware.gpus import find_gpus
from qyard.mom.hooks import HostHooks
from qyard.mom.log import ERROR, SYSTEM, Log
from qyard.mom.plans.planning import Planner
from qyard.mom.runs.allocator import Allocator


class Host:
    def __init__(self, home: Home, log: Log, stale: Callable[[], None]) -> None:
        """`stale` is called when the inventory should be read again. Raises ConfigError."""
        self.home = home
        self.log = log
        self._stale = stale
        self.cpus = machine.find_cpus(os.sched_getaffinity(0))
        self.gpus = find_gpus(self._warn)
        self.hooks = HostHooks(home, log)
        self.configure()

    def configure(self) -> None:
        """Raises ConfigError, and then nothing has changed."""
        self.config = config.load(self.home)
        self.planner = Planner(self.home, self.config, {self.home.host_name, *self.config.vnodes}, self.gpus)
        self.log.events = self.config.logevent
        for name, value in self.config.settings:
            self.log.write(SYSTEM, "n/a", f"set_{name}", f"setting {value}")
        for warning in self.config.warnings:
            self._warn(warning)

    def _warn(self, text: str) -> None:
        self.log.mom(text, ERROR)
        print(f"pbs_mom: {text}", file=sys.stderr)

    @cached_property
    def allocator(self) -> Allocator:
        from qyard.mom.alps.reservations import Alps  # Few hosts need it, and its XML parser is slow to load.

        return Alps(lambda: self.config, self.log, self._stale)

    async def inventory(self) -> Inventory:
        own = machine.describe(len(self.cpus))
        inventory = Inventory({self.home.host_name: own}, {})
        if self.gpus and self.gpus.offered:
            own["resources_available.ngpus"] = str(len(self.gpus.offered))
            inventory.resources["ngpus"] = ("long", "nh")
        if self.config.alps_client:
            await self.allocator.survey()
            self.allocator.extend(inventory)
        for name, attributes in self.config.vnodes.items():
            inventory.vnodes[name] = inventory.vnodes.get(name, {}) | attributes
        self.hooks.inventory = inventory.vnodes
        return inventory

    def note_containment(self, mode: str) -> None:
        self.log.mom(f"containment: {mode}")
        try:
            folders.replace(self.home.path(folders.CONTAINMENT), f"{mode}\n".encode())
        except OSError as error:
            self.log.mom(f"cannot write {error.filename}: {error.strerror}", ERROR)
