import socket
import threading
from contextlib import suppress

import pytest

from judge_pipeline.config.judges import Judge
from judge_pipeline.judging.llm.keys import NO_KEY, key_for
from judge_pipeline.judging.llm.litellm_setup import load_litellm
from testbed.llm_server import error, fail_wrong_answers
from testbed.projects import criterion, facts, make_project, write_traces

PROVIDERS = (
    "openai anthropic gemini azure azure_ai groq mistral openrouter deepseek together_ai hosted_vllm litellm_proxy"
)
VARIABLES = [*(f"{name.upper()}_API_KEY" for name in PROVIDERS.split()), "ANTHROPIC_AUTH_TOKEN", "AZURE_AD_TOKEN"]


@pytest.fixture
def keys(server, monkeypatch):
    for name in VARIABLES:
        monkeypatch.setenv(name, f"default-key-of-{name}")


# litellm's own types for some providers make pydantic warn.
@pytest.mark.filterwarnings("ignore:.*ReadOnly")
@pytest.mark.parametrize("provider", PROVIDERS.split())
def test_no_default_key_goes_to_another_address(bench, server, keys, provider):
    server.respond = lambda call: error(401, "No entry")
    bench.use_model(f"{provider}/some-model")
    bench.add("a")
    bench.judge()
    assert server.calls and not any("default-key" in call.head for call in server.calls)
    assert "api_key_env" in bench.problems("failure")[0]


def test_an_address_in_the_environment_gets_a_key_only_through_api_key_env(bench, server, keys, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    for named in ({}, {"api_key_env": "OPENAI_API_KEY"}):
        bench.use(model="openai/smol", **named)
        bench.add("a")
        bench.judge()
    assert [call.key for call in server.calls] == [NO_KEY, "default-key-of-OPENAI_API_KEY"]


@pytest.mark.parametrize(
    ("model", "address", "expected"),
    [
        ("openai/gpt-5-mini", None, None),
        ("openai/gpt-5-mini", "https://eu.api.openai.com/v1", None),
        ("azure/judge", "https://mine.openai.azure.com", None),
        ("groq/llama", "https://api.groq.com/openai/v1", "default-key-of-GROQ_API_KEY"),
        ("openai/gpt-5-mini", "https://api.openai.com.example.org/v1", NO_KEY),
        ("openai/gpt-5-mini", "http://api.openai.com/v1", NO_KEY),
        ("openai/llama", "https://api.groq.com/openai/v1", NO_KEY),
        ("cerebras/llama", None, NO_KEY),
    ],
)
def test_a_providers_own_service_gets_its_own_default_key(keys, model, address, expected):
    assert key_for(Judge(model=model, api_base=address), model.partition("/")[0], load_litellm()) == expected


def test_a_model_without_a_price_is_bound_by_tokens_until_it_is_given_one(bench, server):
    bench.use_model(judging={"budget_usd": 0.011})
    bench.add(*"abcdef")
    bench.judge()
    assert len(server.calls) == 2 and "judging.max_unpriced_tokens (2,200)" in bench.problems()[0]

    prices = {"input_cost_per_token": "5e-6", "output_cost_per_token": 1e-5}
    bench.use_model(judging={"budget_usd": 0.011}, parameters=prices)
    bench.judge()
    assert bench.store.column("SELECT cost_usd FROM judge_calls WHERE cost_usd NOTNULL") == pytest.approx([0.006] * 2)
    assert "judging.budget_usd" in bench.problems()[0] and len(bench.versions()) == 1
    assert not set(prices) & set(server.calls[-1].body)

    bench.use_model(judging={"budget_usd": 1, "max_unpriced_tokens": 0}, **dict.fromkeys(prices, 0))
    bench.judge()
    assert (len(server.calls), bench.problems()) == (6, [])


def test_a_server_that_trickles_bytes_does_not_outlast_the_timeout(bench):
    def trickle(listener, done):
        with suppress(OSError), listener.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n")
            while not done.wait(0.05):
                connection.sendall(b" ")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        done = threading.Event()
        threading.Thread(target=trickle, args=(listener, done), daemon=True).start()
        bench.url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        bench.use_model(timeout_seconds=0.5, judging={"retries": 0})
        bench.add("a")
        bench.judge()
        done.set()
    assert bench.verdicts("reason") == ["call failed: no whole reply came in 0.5 seconds"]


@pytest.mark.parametrize("check", ["own:check", {"regex": "(a+)+b"}, {"json_schema": {"pattern": "(a+)+b"}}])
def test_a_check_that_does_not_end_leaves_its_trace_unscored(bench, check):
    looping = "    while 'b' not in trace['output']:\n        try: sum(range(99))\n        except Exception: pass\n"
    (bench.root / "own.py").write_text(f"def check(trace):\n{looping}    return True\n")
    bench.configure({"correct": criterion(check=check)}, check_timeout_seconds=0.2)
    bench.add('"ab"', f'"{"a" * 60}"', '"ab"')
    bench.judge()
    assert bench.verdicts() == ["pass", "unscored", "pass"] and "check_timeout_seconds" in bench.problems()[0]


@pytest.mark.slow
def test_while_the_judge_is_down_the_run_fails_and_the_sheets_wait(tmp_path, server, cli):
    judge = criterion(model="openai/smol", api_base=server.url)
    project = make_project(tmp_path, criteria={"correct": judge}, judging={"retries": 0, "probes": {"items": 0}})
    write_traces(project, n=20)
    server.respond = lambda call: error(503)
    code, text = cli(project, "run")
    assert code == 1 and "gave no verdict on 40 of 40 traces" in text and not project.sheets.exists()
    server.respond = fail_wrong_answers
    code, text = cli(project, "run")
    assert code == 0 and "No price is known for openai/smol" in text
    assert {row["stratum"].removesuffix(", in doubt") for row in facts(project, "FROM audit_sample")} == {
        "passes",
        "fails correct",
    }


def test_a_model_whose_provider_is_known_by_its_address_gets_that_providers_key(keys):
    judge = Judge(model="llama", api_base="https://api.groq.com/openai/v1")
    assert key_for(judge, "groq", load_litellm()) == "default-key-of-GROQ_API_KEY"
