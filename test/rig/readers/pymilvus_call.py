"""Calls a method of pymilvus's client, and gives its result as one row of JSON."""

import json
import sys

import pyarrow as pa
from pymilvus import CollectionSchema, MilvusClient
from serve import Request, serve


def plain(value: object) -> object:
    """Copies a result by iterating, as pymilvus fills its lists only then."""
    if hasattr(value, "items"):
        return {str(key): plain(member) for key, member in value.items()}
    if hasattr(value, "__iter__") and not isinstance(value, str):
        return [plain(member) for member in value]
    return value


def call(request: Request) -> pa.Table:
    arguments = json.loads(request["arguments"])
    if "schema" in arguments:
        arguments["schema"] = CollectionSchema.construct_from_dict(arguments["schema"])
    result = getattr(client, request["method"])(**arguments)
    return pa.table({"result": [json.dumps(plain(result), default=float)]})


if __name__ == "__main__":
    client = MilvusClient(json.loads(sys.argv[1])["uri"])
    serve(call)
