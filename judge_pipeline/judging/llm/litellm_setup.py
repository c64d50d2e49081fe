"""Load litellm late and offline, since it takes seconds to import, and clean up after it."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from judge_pipeline.errors import InputError
from judge_pipeline.judging.user_code import load_user_code

# Without these, importing litellm fetches files from the network and loads any .env that it finds.
OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
}


def load_litellm() -> Any:
    os.environ.update(OFFLINE)
    import litellm

    litellm.suppress_debug_info = True
    # Its log quotes providers' errors, which can hold a key.
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    return litellm


def register_providers(root: Path, providers: Mapping[str, str]) -> None:
    """Make this project's custom providers the only ones."""
    litellm = load_litellm()
    handlers = []
    for prefix, reference in providers.items():
        where = f"pipeline.yaml: judging.providers.{prefix}"
        if prefix in {provider.value for provider in litellm.LlmProviders}:
            raise InputError(f"{where}: litellm has a provider of that name. Choose another prefix.")
        handler = load_user_code(root, reference).target
        if not isinstance(handler, litellm.CustomLLM) or type(handler).acompletion is litellm.CustomLLM.acompletion:
            raise InputError(f"{where}: {reference} must be an instance of a litellm.CustomLLM with `acompletion`.")
        handlers.append({"provider": prefix, "custom_handler": handler})
    litellm.custom_provider_map = handlers
    litellm.utils.custom_llm_setup()


def skip_logging_callbacks() -> None:
    """For the current task and those it starts. They take a third of a call's CPU, and could send prompts elsewhere."""
    from litellm._internal_context import is_internal_call

    is_internal_call.set(True)


async def release_litellm() -> None:
    """Its logging task and its sockets belong to the event loop, and would leak when that closes."""
    litellm = load_litellm()
    from litellm.litellm_core_utils.logging_worker import GLOBAL_LOGGING_WORKER

    await GLOBAL_LOGGING_WORKER.flush()
    await GLOBAL_LOGGING_WORKER.stop()
    await litellm.close_litellm_async_clients()
    litellm.in_memory_llm_clients_cache.flush_cache()
