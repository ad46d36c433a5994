"""Reads and changes tables through a catalog with PyIceberg. The argument is the catalog's properties, as JSON."""

import json
import sys

import pyarrow as pa
from pyiceberg.catalog import Catalog, load_catalog
from serve import Request, serve


def expire_locks(catalog: Catalog) -> None:
    """Does at once what a Hive Metastore does after hive.txn.timeout."""
    from hive_metastore.ttypes import ShowLocksRequest, UnlockRequest  # type: ignore[import-untyped]

    with catalog._client as client:  # type: ignore[attr-defined]
        for lock in client.show_locks(ShowLocksRequest()).locks:
            client.unlock(UnlockRequest(lock.lockid))


def main() -> None:
    catalog = load_catalog("rig", **json.loads(sys.argv[1]))

    def answer(request: Request) -> pa.Table:
        match request["action"]:
            case "scan":
                return catalog.load_table(request["table"]).scan(row_filter=request["filter"] or "true").to_arrow()
            case "create":
                catalog.create_namespace_if_not_exists(request["table"].split(".")[0])
                catalog.create_table(request["table"], pa.schema([("id", pa.int64())]), location=request["location"])
            case "register":
                catalog.create_namespace_if_not_exists(request["table"].split(".")[0])
                catalog.register_table(request["table"], request["file"])
            case "drop":
                catalog.drop_table(request["table"])
            case "append":
                catalog.load_table(request["table"]).append(pa.table({"id": [int(request["id"])]}))
            case "expireLocks":
                expire_locks(catalog)
        return pa.table({})

    serve(answer)


if __name__ == "__main__":
    main()
