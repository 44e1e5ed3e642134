"""A job's ALPS reservation: made, confirmed, switched and released."""

import asyncio
import random
import re
import time
from collections.abc import Callable
from typing import Any
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring

from qyard.keeper.plan import Failure
from qyard.model import errors
from qyard.model.messages import Inventory, Launch
from qyard.mom.alps.basil import Basil, BasilError, Unreadable, number
from qyard.mom.alps.inventory import Machine, read_machine
from qyard.mom.alps.request import reserve_parameters
from qyard.mom.config import Config
from qyard.mom.log import DEBUG, DEBUG2, DEBUG3, ERROR, Log
from qyard.mom.runs.allocator import Claim

# Calls of apbasil at once: for releases, and apart from those for starts, so that neither waits for the other.
_LANES = 16
_SURVEY_RETRY_SECONDS = 10
_SEARCH_TRIES = 3


class Alps:
    def __init__(self, config: Callable[[], Config], log: Log, stale: Callable[[], None]) -> None:
        self._config = config
        self._log = log
        self._stale = stale
        self._basil = Basil(config, log)
        self._machine: Machine | None = None
        self._retry: asyncio.Handle | None = None
        self._starting = asyncio.Semaphore(_LANES)
        self._releasing = asyncio.Semaphore(_LANES)

    async def survey(self) -> None:
        if self._retry:
            self._retry.cancel()
        try:
            await self._basil.negotiate()
            answer = await self._basil.ask("QUERY", type="INVENTORY")
            self._machine = await asyncio.to_thread(read_machine, answer, self._config().vnode_per_numa_node)
        except BasilError as error:
            self._log.write(ERROR, "Node", "alps_inventory", f"ALPS inventory request failed: {error}")
            self._retry = asyncio.get_running_loop().call_later(_SURVEY_RETRY_SECONDS, self._stale)

    def extend(self, inventory: Inventory) -> None:
        own = next(iter(inventory.vnodes.values()))
        own["resources_available.vntype"] = "cray_login"
        if machine := self._machine:
            own["resources_available.PBScrayhost"] = machine.name
            inventory.vnodes.update(machine.vnodes)
            inventory.resources.update(dict.fromkeys(machine.labels, ("boolean", "h")))

    def request(self, launch: Launch) -> str | None:
        machine = self._machine
        placed = {vnode for chunk in launch.chunks for vnode in chunk.vnodes} - self._config().vnodes.keys()
        if machine is None:
            # The job was placed before a restart. Only their names then tell compute vnodes from others.
            if any(re.fullmatch(r".+_\d+", vnode) for vnode in placed):
                raise self._failure(launch.job, True, "preparing request", "ALPS has given no inventory")
            return None
        if gone := [vnode for vnode in placed - machine.nodes.keys() if vnode.startswith(f"{machine.name}_")]:
            raise self._failure(launch.job, True, "preparing request", f"{gone[0]} is no longer up")
        try:
            parameters = reserve_parameters(launch, machine)
        except ValueError as error:
            raise self._failure(launch.job, False, "preparing request", error) from None
        if parameters is None:
            self._log.job(launch.job, "no ALPS reservation created: no compute nodes allocated", DEBUG)
            return None
        return tostring(parameters, encoding="unicode")

    def _failure(self, job: str, transient: bool, stage: str, cause: object) -> Failure:
        text = f"{'Transient' if transient else 'Fatal'} MPP reservation error {stage}."
        self._log.job(job, text, ERROR)
        return Failure("retry" if transient else "failed", f"{text} {cause}")

    async def allocate(self, claim: Claim, request: Any, session: int) -> None:
        async with self._starting:
            if "reservation" not in claim.memo:
                strays = await self._strays(claim)
                # ALPS may make a reservation whose answer never arrives, so the question is on record first.
                unanswered = claim.memo.get("unanswered", 0)
                claim.remember(pagg=str(session), unanswered=unanswered + 1)
                reservation = strays[-1] if strays else await self._reserve(claim.job, request)
                claim.remember(reservation=reservation, unanswered=unanswered)
            if "confirmed" not in claim.memo:
                await self._confirm(claim)
                claim.remember(confirmed=True)

    async def _strays(self, claim: Claim) -> list[str]:
        """The job's reservations that only the inventory knows of."""
        if claim.discarded or not claim.memo.get("unanswered"):
            return []
        for _ in range(_SEARCH_TRIES):
            try:
                answer = await self._basil.ask("QUERY", type="INVENTORY")
                listed = [one for one in answer.iter("Reservation") if one.get("batch_id") == claim.job]
                found = [str(number(one, "reservation_id")) for one in listed]
                return [one for one in found if one != claim.memo.get("reservation")]
            except BasilError:
                await asyncio.sleep(self._config().alps_release_wait_time)
        self._log.job(claim.job, "ALPS gave no inventory, so a reservation for this job may be left in it", ERROR)
        return []

    async def _reserve(self, job: str, request: str) -> str:
        self._log.write(DEBUG, "Node", "alps_create_reservation", "Creating ALPS reservation for job.")
        try:
            answer = await self._basil.ask("RESERVE", fromstring(request))
            reservation = number(answer.find("Reserved"), "reservation_id")
        except BasilError as error:
            self._stale()
            raise self._failure(job, error.transient or error.source == "BACKEND", "on create", error) from None
        self._log.write(DEBUG, "Node", "alps_create_reservation", f"Created ALPS reservation {reservation}.")
        return str(reservation)

    def _ids(self, claim: Claim, reservation: str) -> dict[str, str]:
        pagg = "admin_cookie" if self._basil.version == "1.1" and self._is_early() else "pagg_id"
        return {"reservation_id": reservation, pagg: claim.memo["pagg"]}

    def _is_early(self) -> bool:
        """The first BASIL 1.1 is known by its inventory, which names no host."""
        return self._machine is not None and self._machine.name == "default"

    async def _confirm(self, claim: Claim) -> None:
        self._log.job(claim.job, f"Confirming ALPS reservation {claim.memo['reservation']}.", DEBUG)
        try:
            await self._basil.ask("CONFIRM", **self._ids(claim, claim.memo["reservation"]))
        except BasilError as error:
            raise self._failure(claim.job, error.transient, "on confirm", error) from None
        self._log.job(claim.job, "ALPS reservation confirmed.", DEBUG)

    async def release(self, claim: Claim) -> None:
        if reservation := claim.memo.get("reservation"):
            await self._poll(claim, reservation)
        for reservation in await self._strays(claim):
            await self._poll(claim, reservation)

    async def _poll(self, claim: Claim, reservation: str) -> None:
        config = self._config()
        tries, began = 1, 0.0
        while await self._still_held(claim, reservation, tries):
            if "releasing_since" not in claim.memo:
                claim.remember(releasing_since=time.time())
            # The wall clock only carries the time over a restart, since it may be stepped.
            began = began or time.monotonic() - max(0, time.time() - claim.memo["releasing_since"])
            deadline = began + config.alps_release_timeout
            pause = config.alps_release_wait_time + random.uniform(0, config.alps_release_jitter)
            await asyncio.sleep(min(pause, deadline - time.monotonic()) + 0.001)  # The loop's timers round down.
            if time.monotonic() >= deadline:
                seconds = int(time.monotonic() - began)
                text = f"Timed out after {tries} attempts over {seconds} seconds"
                self._log.job(claim.job, f"{text} of attempting to cancel ALPS reservation {reservation}", ERROR)
                self._stale()
                return
            tries += 1

    async def _still_held(self, claim: Claim, reservation: str, tries: int) -> bool:
        """Ask once. Whether it is worth asking again."""
        job = claim.job
        try:
            async with self._releasing:
                self._log.job(job, f"Canceling ALPS reservation {reservation} with PAGG {claim.memo['pagg']}.", DEBUG)
                answer = await self._basil.ask("RELEASE", **self._ids(claim, reservation))
            released = answer.find("Released")
            claims = 0 if released is None else number(released, "claims", 0)
        except BasilError as error:
            if "No entry for resId" not in str(error):
                text = f"Failed to cancel ALPS reservation {reservation}. BASIL response error: {error}"
                self._log.job(job, text, ERROR)
                return error.transient or isinstance(error, Unreadable)
            claims = 0
        if claims:
            self._log.job(job, f"ALPS reservation {reservation} has {claims} claims against it", DEBUG3)
            return True
        self._log.job(job, "ALPS reservation cancelled.", DEBUG)
        if tries > 1:
            self._log.job(job, f"Cancelled ALPS reservation {reservation} after a total of {tries} tries", DEBUG3)
        return False

    async def switch(self, claim: Claim, paused: bool) -> None:
        if not (reservation := claim.memo.get("reservation")):
            raise errors.PbsError(errors.ALPS_SWITCH_ERR, "the job has no ALPS reservation yet")
        word, action, goal = ("suspend", "OUT", "SUSPEND") if paused else ("resume", "IN", "RUN")
        self._log.job(claim.job, f"Switching ALPS reservation {reservation} to {word}", DEBUG2)
        try:
            if await self._status("SWITCH", reservation, {"action": action}) != "SUCCESS":
                raise BasilError(False, "BACKEND", "ALPS refused the switch")
            await self._await_switch(reservation, goal)
        except BasilError as error:
            self._log.job(claim.job, f"Failed to switch ALPS reservation {reservation}: {error}", ERROR)
            raise errors.PbsError(errors.ALPS_SWITCH_ERR, str(error)) from None
        self._log.job(claim.job, f"ALPS reservation {reservation} has been successfully switched to '{goal}'.", DEBUG2)

    async def _status(self, method: str, reservation: str, details: dict[str, str], **attributes: str) -> str:
        array = Element("ReservationArray")
        SubElement(array, "Reservation", {"reservation_id": reservation} | details)
        answer = await self._basil.ask(method, array, **attributes)
        return next((entry.get("status", "") for entry in answer.iter("Reservation")), "INVALID")

    async def _await_switch(self, reservation: str, goal: str) -> None:
        config, began, first = self._config(), time.monotonic(), ""
        while (status := await self._status("QUERY", reservation, {}, type="STATUS")) != goal:
            pause, first, waited = 0.1 if first else 0.5, first or status, time.monotonic() - began
            # An application may be just about to claim a reservation that is empty when it is switched out.
            doubtful = goal == "SUSPEND" and first == "EMPTY" and waited < config.alps_confirm_empty_timeout
            if status == "EMPTY" and not doubtful:
                return
            if status == "INVALID" or waited > config.alps_confirm_switch_timeout:
                raise BasilError(False, "BACKEND", f"its status is {status} after {waited:.0f} seconds")
            await asyncio.sleep(pause)
