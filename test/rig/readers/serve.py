"""The request loop that both readers share, so that each pays its start-up once.

A request is a line of JSON on stdin. Its rows go, as an Arrow stream, to the file named by its "output". The reply
is a line on file descriptor 3, which no library prints to: a JSON string, empty or holding the error.
"""

import json
import os
import sys
import traceback
from collections.abc import Callable

import pyarrow as pa

Request = dict[str, str]


def serve(answer: Callable[[Request], pa.Table]) -> None:
    with os.fdopen(3, "w") as replies:
        for line in sys.stdin:
            request = json.loads(line)
            error = ""
            try:
                rows = answer(request)
                with pa.ipc.new_stream(request["output"], rows.schema) as output:
                    output.write_table(rows)
                del rows
            except Exception:
                error = traceback.format_exc()
            print(json.dumps(error), file=replies, flush=True)
