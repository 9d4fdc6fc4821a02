"""Schemathesis over the whole OpenAPI document: no 5xx, and no reply that breaks the schema.

QSTEAD_TEST_EXAMPLES sets how many requests each route gets.
"""

import os
import subprocess
import sys

from tests.samples import COMMUTE, SQUARE
from tests.servers import Server

CHECKS = (
    "not_a_server_error,status_code_conformance,"
    "content_type_conformance,response_schema_conformance"
)
# Most requests name an agent that exists, so that they reach past the 404.
CONFIG = """
[dictionaries.agents]
values = ["commute", "fuzzy", "lake"]
[dictionaries.snapshots]
values = ["kept"]
[parameters]
"path.name" = { dictionary = "agents", probability = 0.9 }
"path.snapshot" = { dictionary = "snapshots", probability = 0.7 }
"""


def test_no_request_breaks_the_server_or_the_schema(new_database, tmp_path):
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    examples = os.environ.get("QSTEAD_TEST_EXAMPLES", "6")
    with Server(new_database(), no_worker=True) as server:
        server.api.agent("td0", "commute").learn(*COMMUTE)
        server.api.agent("fql", "fuzzy", actions=[0, 1], inputs=SQUARE[:1]).post(
            "/snapshots", name="kept"
        )
        server.api.agent("q_learning", "lake", environment="FrozenLake-v1").post("/step", steps=99)
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
        command += ["--checks", CHECKS, "--max-examples", examples, "--seed", "1"]
        command += ["--phases", "examples,fuzzing", "--suppress-health-check", "all"]
        # What would delete or lock those agents comes last.
        final = "^(delete_agent|start_run|change_agent)_"
        for choice in "--exclude-operation-id-regex", "--include-operation-id-regex":
            done = subprocess.run(
                [*command, choice, final], cwd=tmp_path, capture_output=True, text=True
            )
            print(done.stdout[-1_500:])
            assert done.returncode == 0, done.stdout + done.stderr + server.log()
        assert "A request failed" not in server.log()
