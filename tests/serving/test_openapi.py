import collections

import schemathesis
import shipped
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

QUICK = settings(
    derandomize=True, database=None, deadline=None, phases=[Phase.generate], suppress_health_check=HealthCheck
)


def test_the_description_has_the_models_columns_and_a_working_example(serve):
    client = serve(shipped.rich())
    text = client.get("/openapi.json").text
    row = client.get("/openapi.json").json()["components"]["schemas"]["Row"]
    assert set(row["required"]) == set(shipped.rich_log(5).column_names) - {"click"}
    assert "desktop" not in text
    example = {name: schema["examples"][0] for name, schema in row["properties"].items()}
    assert list(client.post("/predict", json={"rows": [example]}).json()) == ["ctr"]
    assert "/openapi.json" in client.get("/docs").text


def test_generated_requests_get_the_answers_that_are_described(serve):
    client, statuses = serve(shipped.rich()), collections.Counter()
    schema = schemathesis.openapi.from_dict(client.get("/openapi.json").json())
    schema.validate()
    checks = [not_a_server_error, status_code_conformance, response_schema_conformance]

    for path, method in (("/predict", "POST"), ("/rank", "POST"), ("/health", "GET"), ("/metrics", "GET")):
        for mode in list(GenerationMode) if method == "POST" else [GenerationMode.POSITIVE]:

            @settings(QUICK, max_examples=12)
            @given(schema[path][method].as_strategy(generation_mode=mode))
            def ask(case):
                response = case.call(base_url=str(client.base_url))
                case.validate_response(response, checks=checks)
                statuses[response.status_code] += 1

            ask()
    assert statuses[200] > 5 and statuses[422] > 5


def test_any_json_in_any_one_cell_is_scored_or_refused_by_name(serve):
    client = serve(shipped.rich())
    good = shipped.rich_log(1).to_pylist()[0] | {"seen_at": "2024-01-01 10:00"}
    del good["click"]
    texts = st.text() | st.sampled_from(["1,234", "1e999", "nan", "0001-01-01T00:00+23:59", "1|2", "[", "\0"])
    scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
    cells = st.recursive(
        scalars | texts | st.just(10**400), lambda x: st.lists(x) | st.dictionaries(texts, x), max_leaves=5
    )

    @settings(QUICK, max_examples=200)
    @given(st.sampled_from(sorted(good)), cells)
    def ask(column, cell):
        answer = client.post("/predict", json={"rows": [good, good | {column: cell}]})
        assert answer.status_code in (200, 422)
        if answer.status_code == 200:
            assert all(0 <= score <= 1 for score in answer.json()["ctr"])
        else:
            assert answer.json()["row"] == 1 and answer.json()["column"].startswith(column)

    ask()
