"""Works out where a job's streams and staged files are, as seen from this host."""

import os
from fnmatch import fnmatchcase

from qyard.keeper.plan import Place, Stream, Transfer
from qyard.model.messages import Launch
from qyard.model.values import parse_words


def stream_name(job_id: str, letter: str) -> str:
    """The file's name, where only a folder is given."""
    return f"{job_id}.{'OU' if letter == 'o' else 'ER'}"


def kept_name(job_id: str, job_name: str, keep: str, letter: str) -> str:
    """The file's name in the home folder, or "" unless Keep_Files leaves the stream there."""
    if letter not in keep or "d" in keep:
        return ""
    number, _, index = job_id.partition(".")[0].removesuffix("]").partition("[")
    return f"{job_name}.{letter}{number}{index and '.'}{index}"


class Places:
    def __init__(self, host_name: str, usecp: list[tuple[str, str, str]]) -> None:
        machine = os.uname().nodename
        self._own = {name.lower() for name in ("", "localhost", host_name, machine, machine.partition(".")[0])}
        self._usecp = usecp

    def is_here(self, host: str) -> bool:
        return host.lower() in self._own

    def place(self, text: str) -> Place:
        """From HOST:PATH."""
        host, colon, path = text.partition(":")
        if not colon or "/" in host:
            host, path = "", text
        if self.is_here(host) or path == os.devnull:
            return {"host": "", "path": path}
        for pattern, there, here in self._usecp:
            if fnmatchcase(host.lower(), pattern) and f"{path}/".startswith(f"{there}/"):
                return {"host": "", "path": here + path[len(there) :]}
        return {"host": host, "path": path}

    def streams(self, launch: Launch) -> list[Stream]:
        letters = {"oe": "o", "eo": "e"}.get(launch.attrs.get("Join_Path", "n"), "oe")
        return [self._stream(launch, letter) for letter in letters]

    def _stream(self, launch: Launch, letter: str) -> Stream:
        if kept := kept_name(launch.job, launch.name, launch.attrs.get("Keep_Files", "n"), letter):
            place: Place = {"host": "", "path": kept}
        else:
            place = self.place(launch.output if letter == "o" else launch.error)
        name = stream_name(launch.job, letter)
        path = place["path"] + name if place["path"].endswith("/") else place["path"]
        return {
            "host": place["host"],
            "path": path,
            "name": name,
            "remove": letter in launch.attrs.get("Remove_Files", ""),
        }

    def transfers(self, text: str, index: int | None) -> list[Transfer]:
        """From a list of LOCAL@HOST:PATH."""
        if index is not None:
            text = text.replace("^array_index^", str(index))
        found: list[Transfer] = []
        for item in parse_words(text.replace("\\,", "\0")):
            local, _, storage = item.replace("\0", ",").partition("@")
            place = self.place(storage)
            found.append({"local": local, "host": place["host"], "path": place["path"]})
        return found
