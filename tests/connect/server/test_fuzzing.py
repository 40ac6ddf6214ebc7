import subprocess
import sys

import pytest
from proxying import serving, teach_the_fix

pytestmark = pytest.mark.heavy

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
# A random id is never found, and so would leave most of each route untried.
KNOWN = """
[[operations]]
include-path-regex = "/episodes/"
parameters = { "path.id" = "teacher", "query.scope" = "default" }

[[operations]]
include-path-regex = "/facts/"
parameters = { "path.key" = "port", "query.scope" = "default" }
"""


@pytest.mark.parametrize("settings", ["", KNOWN], ids=["any ids", "known ids"])
def test_schemathesis_finds_no_500_and_no_answer_that_breaks_the_schema(require, memory, tmp_path, settings):
    require("schemathesis", "dev-heavy")
    teach_the_fix(memory)
    memory.facts.set("port", 5432)
    (tmp_path / "schemathesis.toml").write_text(settings)
    with serving(memory) as client:
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{client.base_url}/openapi.json"]
        command += ["--checks", CHECKS, "--max-examples", "15", "--seed", "0"]
        command += ["--phases", "fuzzing" if settings else "coverage,fuzzing"]
        command += ["--exclude-path-regex", "/(erase|finish)$"] if settings else []
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stdout[-6000:] + result.stderr
        answered = client.get("/metrics").text
    assert 'status="500"' not in answered
    assert not settings or 'route="/api/v1/episodes/{id}/steps",status="200"' in answered
