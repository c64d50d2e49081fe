"""Calls to LLMs. The evaluator hands its questions to the call pool, and that hands what is not stored to a client."""
