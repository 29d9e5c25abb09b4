"""The detached supervisor: `python -m wakeline.local HOME`.

Until it is ready it shares its starter's standard error. Its standard output carries one answer: an exit status and a
message.
"""

import json
import os
import sys
from contextlib import suppress

from wakeline.common.logs import configure_logging
from wakeline.installation import Installation
from wakeline.local.supervisor import supervise
from wakeline.schemas.errors import WakelineError


def _answer(status: int, message: str = "") -> None:
    with suppress(BrokenPipeError):  # the starter is gone
        os.write(1, json.dumps([status, message]).encode() + b"\n")


def _main(home: str) -> None:
    def detach() -> None:
        with (installation.home / "logs/supervisor.log").open("ab") as log:
            os.dup2(log.fileno(), 2)
        _answer(0)
        os.dup2(2, 1)

    try:
        installation = Installation.open(home)
        configure_logging(installation.settings.log)
        supervise(installation, on_ready=detach)
    except WakelineError as error:
        _answer(error.exit_status, str(error))


if __name__ == "__main__":
    _main(sys.argv[1])
