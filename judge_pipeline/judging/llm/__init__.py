"""Call LLM judges, within a budget and never twice."""
