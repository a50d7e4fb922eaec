from tests.assistant.fixtures import api, backend, chat, replace_tool

__all__ = ["api", "backend", "chat", "replace_tool"]
