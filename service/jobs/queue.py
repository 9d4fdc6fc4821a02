"""The queue of runs. It lives in our database, so a run is enqueued in the commit that makes it."""

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions

from service.storage.database import Database

APPLICATION, QUEUE, WORKFLOW = "qstead", "runs", "train"
# DBOS resumes a workflow only under the version that began it. Ours holds nothing but a run's id,
# so it stays the same from release to release.
VERSION = "1"


def address(database: Database) -> str:
    return database.url.render_as_string(hide_password=False)


def migrate(database: Database) -> None:
    DBOS.migrate(address(database))


class Queue:
    def __init__(self, database: Database) -> None:
        self._client = DBOSClient(
            system_database_url=address(database),
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            lazy=True,
        )

    def enqueue(self, connection: sa.Connection, run_id: str) -> None:
        options = EnqueueOptions(queue_name=QUEUE, workflow_name=WORKFLOW, app_version=VERSION)
        self._client.enqueue_in_transaction(connection, options, run_id)
