"""Works out where a job's streams and staged files are, as seen from this host."""

import os
from fnmatch import fnmatchcase

from qyard.keeper.plan import Place, Stream, Transfer
from qyard.model.messages import Launch
from qyard.model.values import parse_words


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
        keep = launch.attrs.get("Keep_Files", "n")
        if letter in keep and "d" not in keep:
            number = launch.job.partition(".")[0].partition("[")[0]
            index = "" if launch.index is None else f".{launch.index}"
            place: Place = {"host": "", "path": f"{launch.name}.{letter}{number}{index}"}
        else:
            place = self.place(launch.output if letter == "o" else launch.error)
        name = f"{launch.job}.{'OU' if letter == 'o' else 'ER'}"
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
