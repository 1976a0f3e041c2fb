"""A dbt project as knowledge, and other tools' semantic models."""

import json
import os
import shutil
import time

import duckdb
import pytest
from support.scripted import call, query, titled

pytestmark = pytest.mark.slow
COUNT = titled("SELECT count(*) FROM sales")


@pytest.fixture
def told(nlsql, model, shop_env, bakery):
    """Asks the bakery, and gives the prompt and what was said on stderr."""

    def told(*replies, question="Sales?"):
        model.script(*replies or [COUNT])
        done = nlsql(question, "-d", bakery, "--knowledge", "k", env=shop_env)
        assert done.returncode == 0, done.stderr
        return model.system_prompt, done.stdout + done.stderr

    return told


@pytest.mark.parametrize("has_target", [True, False])
def test_descriptions_keys_joins_and_values_need_no_set_up(project, told, has_target):
    if not has_target:
        shutil.rmtree(project / "target")

    prompt, said = told()

    assert "receipt integer PRIMARY KEY" in prompt
    assert "sold_at varchar REFERENCES shops(code) /* The shop that sold it */" in prompt
    assert "/* One of 'paid', 'void'; A void sale was rung up by mistake. */" in prompt
    assert "/* One row for each receipt */" in prompt
    assert "Note" not in said


def test_without_a_manifest_the_metrics_are_definitions(project, told, model):
    shutil.rmtree(project / "target")

    prompt, _ = told()

    assert "measure sum of sales.gross (dated_by sold_on), filter sales.state = 'paid'" in prompt
    assert "query_metrics" not in str(model.requests)


def test_profiles_and_built_files_are_not_read(project, write, told, model):
    unread = ["profiles.yml", "models/profiles.yml", "dbt_packages/a/x.md", "target/x.md"]
    write(dict.fromkeys([*unread, "pyproject.toml"], "password: [CANARY sales"))

    _, said = told(call("search_knowledge", query="sales password"), COUNT)

    assert "CANARY" not in str(model.requests)
    assert "Note" not in said


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("target/manifest.json", '{"nodes": ', "is not valid JSON"),
        ("target/manifest.json", "[]", "at the top"),
        (
            "target/manifest.json",
            json.dumps({"metadata": {"dbt_schema_version": "x/dbt/manifest/v99.json"}}),
            "unknown schema manifest/v99.json",
        ),
        ("target/semantic_manifest.json", '{"metrics": 3}', "metrics"),
        ("ossie.yaml", "version: 9.0\nsemantic_model: []", "unknown version 9.0"),
        ("ossie.yaml", "semantic_model:\n\t- x", "is not valid YAML at line 2"),
        ("snow.yaml", "tables: [{base_table: {table: t}}]", "tables.1.name"),
        ("queries/q.toml", "question = 1", "is not a saved question"),
    ],
)
def test_a_bad_file_gets_one_message_and_the_rest_is_used(
    project, write, told, name, content, cause
):
    write({name: content})

    prompt, said = told()

    (note,) = (line for line in said.splitlines() if line.startswith("Note"))
    assert name in note
    assert cause in note
    assert "One row for each receipt" in prompt


@pytest.mark.parametrize(
    ("settings", "said"),
    [("gross", "gross"), ("[gross]", "gross"), ("{cumulative_type_params: 7 days}", "7 days")],
)
def test_a_metric_with_misshapen_settings_is_still_described(project, write, told, settings, said):
    shutil.rmtree(project / "target")
    metric = f"{{name: odd, type: cumulative, type_params: {settings}}}"
    write({"models/odd.yml": f"metrics: [{metric}]"})

    prompt, _ = told(question="Odd?")

    assert f"- odd: A cumulative metric: {said}" in prompt


def test_a_manifest_older_than_the_yaml_is_called_stale(project, told):
    os.utime(project / "models/schema.yml", (time.time() + 60,) * 2)

    assert "manifest.json is stale: models/schema.yml has changed since" in told()[1]


def test_a_source_does_not_describe_the_model_of_its_name(project, write, told):
    shutil.rmtree(project / "target")
    write({"models/raw.yml": "sources: [{name: raw, tables: [{name: sales, description: Dirty}]}]"})

    assert "Dirty" not in told()[0]


@pytest.mark.parametrize(("schemas", "described"), [(["main", "raw"], ["sales"]), (["raw"], [])])
def test_a_model_is_not_taken_for_the_source_of_its_name(project, write, nlsql, schemas, described):
    shutil.rmtree(project / "target")
    write({"models/raw.yml": "sources: [{name: raw, tables: [{name: sales}]}]"})
    with duckdb.connect(nlsql.folder / "w.duckdb") as connection:
        for name in schemas:
            connection.execute(
                f"CREATE SCHEMA IF NOT EXISTS {name}; CREATE TABLE {name}.sales (a INT)"
            )

    tables = nlsql.json("schema", "-d", "w.duckdb", "--knowledge", "k")[1]["tables"]

    assert [own["name"] for own in tables if own["comment"]] == described


def test_a_fact_may_hide_the_column_that_it_is_made_from(write, told):
    facts = "[{name: gross, expr: gross - cost}, {name: whole, expr: gross}]"
    metrics = "[{name: kept, expr: SUM(gross) / SUM(whole)}]"
    table = f"{{name: s, base_table: {{table: sales}}, facts: {facts}, metrics: {metrics}}}"
    write({"model.yml": f"tables: [{table}]"})

    assert "SUM((sales.gross - sales.cost)) / SUM(sales.gross)" in told()[0]


OSSIE = """
version: 0.1.1
semantic_model:
  - name: bakery
    ai_context: Amounts are in euros
    datasets:
      - name: receipts
        source: db.public.sales
        primary_key: [receipt]
        fields:
          - name: paid
            description: With tax
            expression: {dialects: [{dialect: ANSI_SQL, expression: gross}]}
          - name: gain
            expression: {dialects: [{dialect: ANSI_SQL, expression: paid - cost}]}
      - {name: stores, source: shops}
    relationships:
      - {name: at, from: receipts, to: stores, from_columns: [sold_at], to_columns: [code]}
    metrics:
      - name: total_gain
        ai_context: {synonyms: [profit]}
        expression: {dialects: [{dialect: ANSI_SQL, expression: SUM(receipts.gain)}]}
"""
SNOWFLAKE = """
name: bakery
custom_instructions: Amounts are in euros
tables:
  - name: receipts
    base_table: {database: DB, schema: PUBLIC, table: SALES}
    primary_key: {columns: [receipt]}
    facts:
      - {name: paid, expr: gross, description: With tax}
      - {name: gain, expr: paid - cost}
    metrics:
      - {name: total_gain, expr: SUM(gain), synonyms: [profit]}
  - name: stores
    base_table: {table: shops}
relationships:
  - left_table: receipts
    right_table: stores
    relationship_columns: [{left_column: sold_at, right_column: code}]
verified_queries:
  - {name: a, question: What is the profit, sql: SELECT SUM(gain) FROM __receipts}
"""


@pytest.mark.parametrize("text", [OSSIE, SNOWFLAKE], ids=["ossie", "snowflake"])
def test_a_semantic_model_is_knowledge_about_the_stored_tables(write, told, model, text):
    write({"model.yaml": text})
    replies = (
        titled("SELECT sum(gross) FROM sales"),
        query("SELECT sum(gross - cost) FROM sales", "{r2}"),
    )

    prompt, said = told(*replies, question="What is the profit?")

    assert "receipt integer PRIMARY KEY, sold_at varchar REFERENCES shops(code)" in prompt
    assert "/* paid; With tax */" in prompt
    assert "- Amounts are in euros" in prompt
    assert ("SELECT SUM(gain) FROM (SELECT" in prompt) == (text is SNOWFLAKE)
    assert "does not follow the definition of “total_gain”" in str(model.requests)
    assert "The SQL follows the definition “total_gain”" in said


def test_the_manifests_are_read_from_the_working_folder_too(nlsql, project, bakery):
    shutil.rmtree(project / "models")
    nlsql.folder = project

    tables = nlsql.json("schema", "-d", bakery, "--knowledge", ".")[1]["tables"]

    assert "One row for each receipt" in [own["comment"] for own in tables]
