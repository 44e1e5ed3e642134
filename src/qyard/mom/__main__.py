"""`python -m qyard.mom CONF_FILE [-m]`. With -m it only pretends to run jobs."""

import gc
import sys

import uvloop

from qyard.daemon.process import StartError
from qyard.home import Home
from qyard.mom.agent import Agent


def main(conf_file: str, *options: str) -> int:
    try:
        agent = Agent(Home(conf_file), mock="-m" in options)
    except (StartError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    gc.freeze()
    return 0 if uvloop.run(agent.serve()) else 1


sys.exit(main(*sys.argv[1:]))
