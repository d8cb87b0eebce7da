"""The API is held to its OpenAPI description, on generated requests."""

from contextlib import suppress

import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis.errors import Unsatisfiable
from hypothesis.strategies import booleans
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from tests.web.manual import first_id, write_manual

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
# These would change what the other operations are tried on, so they come last, in this order.
LAST = ["POST /api/sources", "POST /api/remove", "POST /api/shards"]


def generate(operation, mode, examples, send):
    @settings(
        max_examples=examples,
        deadline=None,
        derandomize=True,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(operation.as_strategy(generation_mode=mode), booleans())
    def run(case, with_real_values):
        send(case, with_real_values)

    run()


def test_generated_requests_find_no_fault(start_cluster, site):
    cluster = start_cluster()
    site.routes.update(write_manual())
    cluster.cli("seed", site.url, "--wait")
    real = {
        "id": first_id(cluster, "quota"),
        "q": "harbour",
        "reason": "not-found",
        "name": cluster.status()["shards"][0]["name"],
        **dict.fromkeys(("url", "source", "target"), site.url),
    }
    schema = schemathesis.openapi.from_url(f"{cluster.url}/api/openapi.json")
    operations = [result.ok() for result in schema.get_all_operations()]
    operations.sort(key=lambda found: LAST.index(found.label) if found.label in LAST else -1)
    succeeded = set()

    def send(case, with_real_values):
        for part in (case.path_parameters, case.query, case.body):
            if with_real_values and isinstance(part, dict):
                part.update({name: real[name] for name in part if name in real})
        if case.operation.label == "POST /api/sources" and isinstance(case.body, dict):
            # Whatever is generated, the crawler is sent to this test's own site alone.
            case.body.update(url=site.url, proxy="", render=False)
        headers = {"Authorization": f"Bearer {cluster.token}"}
        if case.call_and_validate(headers=headers, checks=CHECKS).status_code == 200:
            succeeded.add(case.operation.label)

    for operation in operations:
        examples = 2 if operation.label == "POST /api/shards" else 20
        generate(operation, GenerationMode.POSITIVE, examples, send)
        with suppress(Unsatisfiable):  # Some operations take nothing that could be wrong.
            generate(operation, GenerationMode.NEGATIVE, examples, send)

    # The only shard cannot be drained.
    untried = {operation.label for operation in operations} - succeeded
    assert untried == {"POST /api/shards/{name}/drain"}
    assert "Traceback" not in cluster.log()
