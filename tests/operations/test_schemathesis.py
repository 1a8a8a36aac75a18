import subprocess
import sys
from pathlib import Path

from espalier.service.examples import EXAMPLES
from espalier.service.options import TrainOptions
from tests.server import checked

CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
)


def test_no_generated_request_gets_a_500_or_an_answer_outside_the_schema(own_server, tmp_path):
    for _ in range(3):
        checked(own_server.http.post("/train", json=EXAMPLES[TrainOptions]))
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{own_server.url}/openapi.json",
    ]
    command += ["--checks", ",".join(CHECKS), "--phases", "examples,fuzzing", "--seed", "0"]
    command += [
        "--max-examples",
        "15",
        "--request-timeout",
        "120",
        "--suppress-health-check",
        "all",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]
