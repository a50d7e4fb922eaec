"""What the Messages API refuses, so that the scripted one refuses it too."""

import hashlib
import json

MODELS = {"claude-sonnet-5-6", "claude-opus-5-6", "claude-fable-5-2", "claude-haiku-5-5"}
EFFORTS = {"low", "medium", "high", "xhigh", "max"}
PARAMETERS = {"model", "max_tokens", "messages", "system", "tools", "tool_choice", "thinking"}
PARAMETERS |= {"output_config", "cache_control", "stream", "metadata", "stop_sequences"}
BLOCK_KEYS = {
    "text": {"text"},
    "thinking": {"thinking", "signature"},
    "redacted_thinking": {"data"},
    "tool_use": {"id", "name", "input"},
    "tool_result": {"tool_use_id", "content", "is_error"},
}


class Rejected(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Rejected(message)


def blocks_of(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def sign(request, earlier_messages, thought):
    """Like the API's, a signature covers the prompt, the tools and all earlier messages."""
    earlier = [[message["role"], blocks_of(message)] for message in earlier_messages]
    covered = [request.get("system"), request.get("tools"), earlier, thought]
    return hashlib.sha256(json.dumps(covered).encode()).hexdigest()


def check(request, issued):
    """`issued` maps a signature or a tool_use id to the reply that carried it, as it was sent."""
    check_parameters(request)
    messages = request["messages"]
    require(messages and messages[0]["role"] == "user", "the first message must be the user's")
    for index, message in enumerate(messages):
        check_blocks(message, f"messages.{index}")
        check_tool_results(messages, index)
        if message["role"] == "assistant":
            check_reply(request, index, issued)
    if messages[-1]["role"] == "assistant":
        paused = any(reply.paused for reply in origins(messages[-1], issued))
        require(paused, "this model does not support assistant prefill")


def check_workspace(given, needed):
    """`needed` is the workspace to name, if the key spans several."""
    require(given is None or given.strip(), "anthropic-workspace-id: must not be blank")
    require(needed in (None, given), "anthropic-workspace-id: this key needs a valid workspace")


def check_parameters(request):
    for name in request.keys() - PARAMETERS:
        raise Rejected(f"{name}: extra inputs are not permitted")
    require(1 <= request["max_tokens"] <= 128_000, "max_tokens: out of range")
    thinking = request.get("thinking", {"type": "adaptive"})
    require(thinking["type"] == "adaptive", "thinking: only adaptive thinking is supported")
    require("budget_tokens" not in thinking, "thinking: budgets are not supported")
    choice = request.get("tool_choice", {"type": "auto"})["type"]
    require(choice in ("auto", "none"), "tool_choice: forced tool use is not supported")
    effort = request.get("output_config", {}).get("effort", "medium")
    require(effort in EFFORTS, "output_config.effort: unknown")
    names = [tool["name"] for tool in request.get("tools", [])]
    require(len(names) == len(set(names)), "tools: names must be unique")
    for tool in request.get("tools", []):
        schema = tool["input_schema"]
        require(schema.get("type") == "object", "input_schema: must be an object")
        combined = schema.keys() & {"anyOf", "oneOf", "allOf"}
        require(not combined, "input_schema: anyOf, oneOf and allOf can't be at the top level")


def check_blocks(message, where):
    require(message["role"] in ("user", "assistant"), f"{where}: unexpected role")
    require(message["content"], f"{where}: content must not be empty")
    for block in blocks_of(message):
        extra = block.keys() - {"type", "cache_control"} - BLOCK_KEYS[block["type"]]
        require(not extra, f"{where}: extra inputs are not permitted: {sorted(extra)}")
        if block["type"] == "text":
            require(block["text"].strip(), f"{where}: text blocks must not be blank")
        if block.get("is_error"):
            require(block.get("content"), f"{where}: an error result needs content")


def check_tool_results(messages, index):
    """Each call is answered once, at the start of the very next message, and nothing else is."""
    before = blocks_of(messages[index - 1]) if index else []
    calls = [block["id"] for block in before if block["type"] == "tool_use"]
    blocks = blocks_of(messages[index])
    results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
    where = f"messages.{index}"
    require(set(calls) <= set(results), f"{where}: tool_use ids without a tool_result")
    require(sorted(calls) == sorted(results), f"{where}: unexpected tool_result")
    leading = all(block["type"] == "tool_result" for block in blocks[: len(results)])
    require(leading, f"{where}: tool_result blocks must come first")


def check_reply(request, index, issued):
    message, where = request["messages"][index], f"messages.{index}"
    blocks = blocks_of(message)
    for block in blocks:
        if block["type"] == "thinking":
            right = sign(request, request["messages"][:index], block["thinking"])
            why = (
                "is bound to a different conversation"
                if block["signature"] in issued
                else "is forged"
            )
            require(block["signature"] == right, f"{where}: invalid signature: the block {why}")
    replies = origins(message, issued)
    for reply in replies:
        sent = [block for block in reply.blocks if block.get("text", "-").strip()]
        require(blocks == sent, f"{where}: an assistant message can't be modified")
    if blocks[-1]["type"] == "thinking":
        require(any(r.paused for r in replies), f"{where}: the final block can't be thinking")


def origins(message, issued):
    keys = (block.get("signature") or block.get("id") for block in blocks_of(message))
    return [issued[key] for key in keys if key in issued]
