"""Model calls. Importing this package loads neither LiteLLM nor torch; opening a model does."""
