"""LLM agents: providers, the JSON decision, and the confidence signals in a reply."""
