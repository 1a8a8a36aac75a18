"""ESPALIER_TEST_EXAMPLES sets the number of requests to each route."""

import os
import subprocess
import sys
from pathlib import Path

from espalier.contract.examples import EXAMPLES
from espalier.contract.training_options import TrainOptions
from tests.server import checked

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance"
CHECKS += ",response_schema_conformance"
EXAMPLES_EACH = os.environ.get("ESPALIER_TEST_EXAMPLES", "15")


def test_no_generated_request_gets_a_500_or_an_answer_outside_the_schema(own_server, tmp_path):
    for _ in range(3):
        checked(own_server.http.post("/train", json=EXAMPLES[TrainOptions]))
    options = f"--checks {CHECKS} --phases examples,fuzzing --seed 0 --max-examples {EXAMPLES_EACH}"
    options += " --request-timeout 120 --suppress-health-check all"
    program = Path(sys.executable).with_name("schemathesis")
    command = [program, "run", f"{own_server.url}/openapi.json", *options.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]
