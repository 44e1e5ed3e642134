"""A cluster that four accounts use, and each one's way to it through every interface."""

import http.client
import json
import os
import pwd
import re
import time
from contextlib import closing, contextmanager
from urllib.parse import quote

import pbs_ifl
from qyard.client import Client, PbsError
from qyard.client.connection import Connection, raise_refusal
from qyard.model import errors
from support import Cluster, batch_client, until

# Accounts that every Debian has.
ACCOUNTS = {"owner": "daemon", "stranger": "bin", "operator": "sys", "manager": "games"}


@contextmanager
def acting(user):
    """The server names a caller by the effective user at the moment of connecting."""
    os.seteuid(pwd.getpwnam(user).pw_uid)
    try:
        yield
    finally:
        os.seteuid(0)


class Begun(Exception):
    """A request that would go on for long has been taken."""


def _begun(note):
    raise Begun(note)


class Site(Cluster):
    """Each interface is a method that takes the user first, and gives PBS's error code, or 0, and what was said."""

    def start(self):
        self.home.parent.chmod(0o755)
        self.work.chmod(0o777)
        self.up()
        self.qmgr(
            f"set server operators = {ACCOUNTS['operator']}@*, managers = {ACCOUNTS['manager']}@*",
            f"set node {self.name} resources_available.ncpus = 64",
            "create queue other queue_type = execution, enabled = true",
        )
        self.batch_port = batch_client.start_gateway(self)
        said = self.run("qyard", "web", "--detach", "--listen", "127.0.0.1:0").stderr
        self.web_port = int(re.search(r"http://127\.0\.0\.1:(\d+)/", said)[1])

    def ask(self, user, *request, **options):
        with closing(Connection()) as connection:
            with acting(user):
                connection.open()
            if request[0] == "status":
                return [field for page in connection.status("job", *request[1:3], raise_refusal) for field in page]
            reply = connection.request(*request, **options)
        for refusal in reply.refusals:
            raise refusal
        return reply.values

    def submit(self, user=ACCOUNTS["owner"], script="sleep 100", **attributes):
        usual = {"Shell_Path_List": "/bin/sh", "Output_Path": "/dev/null", "Error_Path": "/dev/null"}
        changes = [(name, "=", text) for name, text in (usual | attributes).items()]
        return self.ask(user, "submit", [], {}, changes, script.encode())[0]

    def start_job(self, **attributes):
        job = self.submit(**attributes)
        until(lambda: self.ask("root", "status", [job], {"attributes": "substate", "columns": "1"})[1] == "42")
        return job

    def reserve(self, **attributes):
        usual = {} if attributes else {"reserve_start": str(int(time.time()) + 9000), "reserve_duration": "60"}
        changes = [(name, "=", text) for name, text in (usual | attributes | {"interactive": "30"}).items()]
        return self.ask(ACCOUNTS["owner"], "resv_submit", [], {}, changes)[0]

    def protocol(self, user, request):
        try:
            return 0, str(self.ask(user, *request, on_note=_begun))
        except Begun as begun:
            return 0, str(begun)
        except PbsError as error:
            return error.code, str(error)

    def command(self, user, line):
        entry = pwd.getpwnam(user)
        ids = [f"--reuid={entry.pw_uid}", f"--regid={entry.pw_gid}", "--clear-groups"]
        done = self.run("setpriv", *ids, "sh", "-c", line, env={"HOME": entry.pw_dir})
        refused = "unauthorized" in done.stderr.lower()
        return done.returncode and (errors.PERM if refused else done.returncode), done.stdout + done.stderr

    def client(self, user, call):
        with acting(user):
            client = Client()
        try:
            answer = getattr(client, call[0])(*call[1:])
        except PbsError as error:
            return error.code, str(error)
        finally:
            client.close()
        return 0, str([getattr(one, "attributes", one) for one in (answer if isinstance(answer, list) else [answer])])

    def ifl(self, user, call):
        with acting(user):
            handle = pbs_ifl.pbs_connect(None)
        answer = getattr(pbs_ifl, call[0])(handle, *map(_linked, call[1:]), None)
        code, said = pbs_ifl.get_pbs_errno(), [pbs_ifl.pbs_geterrmsg(handle)]
        pbs_ifl.pbs_disconnect(handle)
        while isinstance(answer, pbs_ifl.batch_status):
            said, link = [*said, answer.name], answer.attribs
            while link:
                said, link = [*said, link.value], link.next
            answer = answer.next
        return code, str([*said, answer])

    def batch(self, user, request):
        port, make = self.batch_port, batch_client.Client
        with make(port, user=user) as client, make.from_reserved_port(port, user) as iff:
            assert client.ask(batch_client.Kind.CONNECT) == iff.vouch_for(client) == (0, None)
            code, said = client.ask(*request, extend=":C:" * (request[0] == batch_client.Kind.QUEUE_JOB))
        return code, str(said)

    def rest(self, user, call):
        method, path, *body = call
        (token,) = self.ask(user, "token", [], {"lifetime": "60"})
        url = quote(path if path.startswith("/") else f"/api/v1/{path}", "/?=&")
        with closing(http.client.HTTPConnection("127.0.0.1", self.web_port, timeout=30)) as connection:
            connection.request(method, url, json.dumps(*body) if body else None, {"Authorization": f"Bearer {token}"})
            response = connection.getresponse()
            said = (response.readline() if path == "events" else response.read()).decode()
        return json.loads(said)["code"] if response.status >= 400 else 0, said


def _linked(value):
    if not isinstance(value, dict):
        return value
    first = None
    for name, text in value.items():
        link = pbs_ifl.attropl(name, None, text)
        first, link.next = link, first
    return first
