"""Serves moto's Glue on the loopback port that is its argument.

moto ignores the VersionId of UpdateTable, so this adds the refusal that Glue gives for a stale one.
"""

import sys
import threading

from moto.core.exceptions import JsonRESTError  # type: ignore[import-not-found]
from moto.glue.responses import GlueResponse  # type: ignore[import-not-found]
from moto.server import ThreadedMotoServer  # type: ignore[import-not-found]

unconditional = GlueResponse.update_table
turn = threading.Lock()


def update_table(response: GlueResponse) -> object:
    request = response.parameters
    with turn:
        stored = response.glue_backend.get_table(request["DatabaseName"], request["TableInput"]["Name"])
        if request.get("VersionId") not in (None, stored.as_dict()["VersionId"]):
            raise JsonRESTError("ConcurrentModificationException", "the table has another version")
        return unconditional(response)


if __name__ == "__main__":
    GlueResponse.update_table = update_table
    ThreadedMotoServer("127.0.0.1", int(sys.argv[1])).start()
    threading.Event().wait()
