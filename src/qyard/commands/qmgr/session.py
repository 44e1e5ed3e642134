"""Carries out directives."""

from qyard.client import fields
from qyard.client.connection import Connection, names_server
from qyard.client.protocol import Refusal, Unreachable
from qyard.commands.qmgr import display, dump, hook_files, language
from qyard.commands.qmgr.language import Directive, Unreadable
from qyard.commands.qmgr.source import Source
from qyard.commands.shared.console import complain, write, write_bytes
from qyard.model import errors
from qyard.model.errors import PbsError

_FAILED = 1
_ALL = "@default"
_SINGLE = ("server", "sched")
_ALL_BY_DEFAULT = ("resource", "hook")


class Session:
    def __init__(self, connection: Connection, source: Source, *, quiet: bool) -> None:
        self._connection = connection
        self.source = source
        self._quiet = quiet
        self._active: dict[str, list[str]] = {}
        self._server = "default"
        self._status = 0
        self._limits = dump.LimitMerger()

    def parse(self, text: str) -> Directive:
        return language.parse(text, lambda name: names_server(self._connection.home, name))

    def complain(self, *lines: str, hint: str = "") -> None:
        if not self._quiet:
            for line in lines:
                complain(line.replace("\t", " "))
            complain("", hint)

    def execute(self, directive: Directive) -> int:
        """Its exit status."""
        self._status = 0
        try:
            self._execute(directive)
        except Unreachable as error:
            self.complain(error.hint, f"qmgr: {error.message}")
            return _FAILED
        except PbsError as error:
            self._refused(Refusal.of(directive.names[0] if directive.names else "", error))
        except BrokenPipeError:
            raise
        except OSError as error:
            self.complain(f"qmgr: {error.filename}: {error.strerror}")
            return _FAILED
        return _FAILED if self._status and directive.command in ("list", "print") else self._status

    def _refused(self, refusal: Refusal) -> None:
        self.complain(
            f"qmgr obj={refusal.target} svr={self._server}: {refusal.message}",
            f"qmgr: Error ({refusal.code}) returned from server",
            hint=refusal.hint,
        )
        self._status = refusal.code

    def _execute(self, directive: Directive) -> None:
        command, kind = directive.command, directive.kind
        if kind == "pbshook":
            raise PbsError(errors.NOSUP, "qyard has no built-in hooks")
        if not self.source.is_terminal:
            self._limits.merge(directive)
        if self.source.is_dump and dump.is_cgroups_hook(directive):
            return self._pass_over_cgroups(directive)
        if command == "active":
            return self._activate(kind, directive.names)
        names = self._targets(directive)
        if not names and kind not in _SINGLE:
            return self.complain(f"No Active {kind.capitalize()}s, nothing done.")
        if command in ("import", "export"):
            return self._transfer(directive, names)
        if command in ("list", "print"):
            return self._show(directive, names)
        if kind == "sched" and command == "create":  # `print` writes this, though the scheduler always exists.
            command = "set"
        return self._manage(directive, command, names)

    def _manage(self, directive: Directive, command: str, names: list[str]) -> None:
        options = {"command": command, "kind": directive.kind}
        for refusal in self._connection.request_each("manage", names, options, directive.changes):
            if self.source.is_dump and command == "create" and dump.exists_already(directive, refusal.code):
                self._manage(directive, "set", [refusal.target])
            else:
                self._refused(refusal)

    def _pass_over_cgroups(self, directive: Directive) -> None:
        if directive.command == "import":
            hook_files.content_of(directive, self.source)
        elif dump.enables(directive):
            raise PbsError(errors.NOSUP, dump.CGROUPS_ARE_BUILT_IN)

    def _activate(self, kind: str, names: list[str]) -> None:
        if names:
            for name in names:
                self._connection.local(f"@{name.removeprefix('@')}" if kind == "server" else name)
            self._active[kind] = names
        else:
            write("".join([f"{line}\n" for line in (f"Active {kind}s:", *self._active.get(kind, []))]))

    def _targets(self, directive: Directive) -> list[str]:
        kind = directive.kind
        given = directive.names or self._active.get(kind, [])
        self._server = next((name.partition("@")[2] for name in given if "@" in name), "default")
        if kind == "server":
            for name in given:
                self._connection.check_server(name.removeprefix("@"))
            return []
        names = [self._connection.local(name) or _ALL for name in given]
        if kind == "sched":
            if set(names) - {"default", _ALL}:
                raise PbsError(errors.UNKSCHED, "qyard has one scheduler, named default")
            return []
        shows = directive.command in ("list", "print")
        return names or [_ALL] * (shows and kind in _ALL_BY_DEFAULT)

    def _objects(self, kind: str, names: list[str], options: dict[str, str]) -> list[tuple[str, list[str]]]:
        return list(
            fields.objects(self._connection.status(kind, [] if _ALL in names else names, options, self._refused))
        )

    def _show(self, directive: Directive, names: list[str]) -> None:
        kind = directive.kind
        wanted = ",".join([name for name, _, _ in directive.changes])
        options = {"attributes": wanted} if wanted else {}
        if directive.command == "list":
            write("".join([display.listed(kind, *found) for found in self._objects(kind, names, options)]))
            return
        if kind == "server" and not wanted:
            self._print("resource", [_ALL], {})
            self._print("queue", [_ALL], {})
        self._print(kind, names, options)

    def _print(self, kind: str, names: list[str], options: dict[str, str]) -> None:
        found = self._objects(kind, names, options | {"settable": "1"})
        if found and kind not in _SINGLE and (kind != "resource" or _ALL in names):
            write(display.heading(f"Create {kind}s and set their {'attributes' if kind == 'queue' else 'properties'}."))
        parts = []
        for name, object_fields in found:
            parts.append(display.printed(kind, name, object_fields))
            if kind == "hook" and not options:
                parts += [
                    f"import hook {name} {content} base64 -\n{hook_files.to_base64(data).decode()}\n"
                    for content in hook_files.CONTENTS
                    if (data := self._hook_file("export", name, content))
                ]
        write("".join(parts))

    def _hook_file(self, command: str, name: str, content: str, data: bytes = b"") -> bytes:
        options = {"command": command, "kind": "hook", "content": content}
        reply = self._connection.request("manage", [name], options, [], data)
        for refusal in reply.refusals:
            self._refused(refusal)
        return reply.data

    def _transfer(self, directive: Directive, names: list[str]) -> None:
        if directive.kind != "hook" or len(names) != 1:
            raise Unreadable(_FAILED, "qmgr: Syntax error", hint=f"{directive.command} takes one hook")
        content, is_base64, path = hook_files.parse_transfer(directive.command, directive.words)
        if directive.command == "import":
            self._hook_file("import", names[0], content, hook_files.content_of(directive, self.source))
            return
        data = self._hook_file("export", names[0], content)
        data = hook_files.to_base64(data) if is_base64 else data
        if path == "-":
            write_bytes(data)
        elif not self._status:
            with open(path, "wb") as file:
                file.write(data)
