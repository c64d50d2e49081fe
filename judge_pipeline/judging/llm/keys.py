"""Which key goes to which address. A provider's default key goes only to that provider's own service."""

import os
from typing import Any
from urllib.parse import urlsplit

from judge_pipeline.config.judges import Judge
from judge_pipeline.judging.llm.failures import CallError

# Given no key, litellm looks for one in the environment. Given this, it does not.
NO_KEY = "none"
HOW_TO_SEND_A_KEY = "If this address needs a key, name its environment variable in the judge's api_key_env"

AZURE = ("openai.azure.com", "cognitiveservices.azure.com", "ai.azure.com", "api.cognitive.microsoft.com", "azure.us")
GOOGLE, AMAZON = ("googleapis.com",), ("amazonaws.com",)
# For providers that are not listed, litellm knows the address.
OWN_DOMAINS = {
    **dict.fromkeys(("openai", "text-completion-openai"), ("api.openai.com",)),
    **dict.fromkeys(("azure", "azure_ai", "azure_text"), AZURE),
    **dict.fromkeys(("gemini", "vertex_ai", "vertex_ai_beta"), GOOGLE),
    **dict.fromkeys(("bedrock", "sagemaker", "sagemaker_chat"), AMAZON),
    **dict.fromkeys(("cohere", "cohere_chat"), ("api.cohere.com", "api.cohere.ai")),
    "anthropic": ("api.anthropic.com",),
    "openrouter": ("openrouter.ai",),
    "huggingface": ("huggingface.co", "huggingface.cloud"),
    "databricks": ("cloud.databricks.com", "azuredatabricks.net", "gcp.databricks.com"),
    "watsonx": ("ml.cloud.ibm.com",),
}
# Their calls are signed with the machine's cloud credentials, whatever key is given.
ALWAYS_SIGNED = ("vertex_ai", "vertex_ai_beta", "sagemaker", "sagemaker_chat")
# litellm also takes an address from the environment, as PROVIDER_API_BASE or PROVIDER_BASE_URL.
ADDRESS_VARIABLES = ("{}_API_BASE", "{}_BASE_URL")


def key_for(judge: Judge, provider: str, litellm: Any) -> str | None:
    """The key to give litellm, or None to let it use the provider's default. Raises CallError."""
    if variable := judge.api_key_env:
        if key := os.environ.get(variable, "").strip():
            return key
        raise CallError("fatal", f"the environment variable {variable} is not set", "Set it to the key")
    # A model's name may leave out the provider, where its address gives that away.
    name = str(judge.model).removeprefix(f"{provider}/")
    _, _, own_key, usual_address = litellm.get_llm_provider(f"{provider}/{name}")
    in_environment = list(filter(None, (os.environ.get(each.format(provider.upper())) for each in ADDRESS_VARIABLES)))
    own_domains = OWN_DOMAINS.get(provider) or (() if in_environment else (urlsplit(usual_address or "").hostname,))
    addresses = [judge.api_base] if judge.api_base else in_environment
    if not all(_is_within(address, own_domains) for address in addresses):
        if provider in ALWAYS_SIGNED:
            raise CallError(
                "fatal", f"its address is not {provider}'s own, and would get your credentials", "Remove it"
            )
        return NO_KEY
    # Where such a provider's own key is not set, litellm would send it OpenAI's.
    if provider in litellm.openai_compatible_providers and provider not in OWN_DOMAINS:
        return own_key or os.environ.get(f"{provider.upper()}_API_KEY") or NO_KEY
    return None


def _is_within(address: str, domains: tuple[str | None, ...]) -> bool:
    parts = urlsplit(address)
    return parts.scheme == "https" and any(f".{parts.hostname}".endswith(f".{each}") for each in domains if each)
