"""Loopback servers that speak each hosted provider's own wire format and enforce its rules."""

from .anthropic import Anthropic
from .azure import Azure
from .base import Answer, Call, Fault, Mock, Rule
from .gemini import Gemini
from .ollama import Ollama
from .openai import DeepSeek, OpenAI
from .openrouter import OpenRouter

MOCKS = {mock.provider: mock for mock in (OpenAI, Azure, Anthropic, Gemini, OpenRouter, Ollama)}

__all__ = ["MOCKS", "Answer", "Call", "DeepSeek", "Fault", "Mock", "Rule"]
