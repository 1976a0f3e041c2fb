"""The smallest real model, through the real loop. It must be well-formed and end, not be right."""

import json

import pytest


@pytest.mark.smoke
@pytest.mark.parametrize("protocol", ["auto", "json"])
def test_a_real_model_acts_and_the_run_ends(nlsql, protocol):
    model = "local:HuggingFaceTB/SmolLM2-135M-Instruct"

    done = nlsql.process(
        "List the names of the products.",
        "--protocol",
        protocol,
        "-d",
        "demo",
        "-m",
        model,
        "-f",
        "json",
        timeout=600,
    )

    output = json.loads(done.stdout)
    assert output["status"] in ("answered", "partial", "unverified", "needs_input"), output["error"]
    assert 1 <= output["usage"]["model_calls"] <= 9
    assert "Action      run_sql" in done.stderr
    assert "not valid JSON" not in done.stderr
