"""Which events are mailed, to whom, and in what words."""

from qyard.model import values
from qyard.model.effects import Mail
from qyard.model.job import Job
from qyard.model.reservation import Reservation
from qyard.model.state import State
from qyard.model.text import printable

ABORT, BEGIN, END, CONFIRM = "a", "b", "e", "c"


def about_job(state: State, job: Job, point: str, *lines: str) -> None:
    points = job.attrs.get("Mail_Points", "a")
    if point in points and (job.index is None or "j" in points):
        heading = [f"PBS Job Id: {job.id}", f"Job Name:   {job.name}"]
        _send(state, job.attrs, f"{job.owner}@{job.host}", f"PBS JOB {job.id}", [*heading, *lines])


def about_reservation(state: State, reservation: Reservation, point: str, *lines: str) -> None:
    attrs = reservation.attrs
    if point in attrs.get("Mail_Points", "ac"):
        heading = [f"PBS Reservation Id: {reservation.id}", f"Reservation Name:   {attrs.get('Reserve_Name', 'NULL')}"]
        owner = f"{reservation.owner}@{reservation.host}"
        _send(state, attrs, owner, f"PBS RESERVATION {reservation.id}", [*heading, *lines])


def _send(state: State, attrs: dict[str, str], owner: str, subject: str, lines: list[str]) -> None:
    recipients = values.parse_words(attrs.get("Mail_Users", "")) or [owner]
    state.effects.append(Mail(recipients, subject, "".join([f"{printable(line)}\n" for line in lines if line])))
