"""Stands in for the model behind a real agent: Anthropic's Messages API, OpenAI's Responses API and Gemini's, streamed.

It keeps no state. A prompt holds its own script, made by `script(...)`, and the step that is played is the one after
as many as there are tool results since that prompt. The steps:

    {"text": "hi"}                    a reply
    {"tool": "Write", "input": {}}    a tool call; a text input makes it one of OpenAI's custom tools
    {"tools": [...]}                  several tool calls in one reply, for Anthropic and OpenAI
    {"recall": true}                  a reply that lists every TAG_word in the conversation
    {"hang": true}                    the start of a reply, and then nothing
    {"status": 500}                   an error
    {"blocked": true}                 for Gemini, a safety block
    {"text": "hi", "breaks_off": true}    for Gemini, a stream that has no end the first time

After the last step, the reply quotes the last tool result.
"""

import json
import re
import uuid

from tests.support.loopback import Loopback, Reply

MARK = "MOCK"
TOKENS_IN, TOKENS_OUT = 1000, 50
_EVENT_STREAM = {"content-type": "text/event-stream"}


def script(*steps):
    """A script inside this one, for a subagent, is hidden until the JSON has been read."""
    return MARK + json.dumps(steps).replace(MARK, f"\\u{ord(MARK[0]):04x}{MARK[1:]}")


class MockModel(Loopback):
    def __init__(self):
        super().__init__({"POST /v1/messages": self._messages, "POST /v1/responses": self._responses})
        self.played = []
        self.hangs = True
        self.adapt = lambda step, request: step

    @property
    def requests_with_tools(self):
        """Those of the agent's own work, and not for a title or the like."""
        return [request for request in self.requests if b'"tools":[{' in request.body]

    def answer(self, request):
        if request.path.endswith(":streamGenerateContent"):
            step = self.next_step(_gemini_history(request.json), request)
            chunk = _gemini_chunk(step, ends=not (step.get("breaks_off") and self.played.count(step) == 1))
            return _error(step) or Reply(200, f"data: {json.dumps(chunk)}\n\n".encode(), _EVENT_STREAM)
        if request.path.endswith(":generateContent"):  # it asks how hard the task is, to choose a model
            return Reply(200, _gemini_chunk({"text": '{"complexity_reasoning": "", "complexity_score": 1}'}, ends=True))
        return super().answer(request)

    def _messages(self, request):
        body = request.json
        step = self.next_step(_anthropic_history(body), request) if body.get("tools") else {"text": "ok"}
        return _error(step) or self._stream(_anthropic_events(step, body["model"]), step)

    def _responses(self, request):
        body = request.json
        wants_a_title = "title" in json.dumps(body.get("text", {}))
        step = {"text": '{"title": "A title"}'} if wants_a_title else self.next_step(_openai_history(body), request)
        return _error(step) or self._stream(_openai_events(step), step)

    def next_step(self, history, request):
        steps, results = [], []
        for kind, text in history:
            if kind == "result":
                results.append(text)
            elif kind == "reply":
                steps = []
            elif f"{MARK}[" in text:
                steps, results = json.JSONDecoder().raw_decode(text, text.rindex(f"{MARK}[") + len(MARK))[0], []
        if not steps:
            return {"text": "ok"}
        steps = [step for step in steps for _ in step.get("tools", [step])]  # each call has a result
        step = steps[len(results)] if len(results) < len(steps) else {"text": f"done: {results[-1][:300]}"}
        self.played.append(step)
        if step.get("recall"):
            return {"text": " ".join(sorted(set(re.findall(r"TAG_[a-z]+", request.body.decode()))))}
        return self.adapt(step, request)

    def _stream(self, events, step):
        def chunks():
            for event in events:
                yield f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()
                if self.hangs and step.get("hang") and event["type"].endswith("delta"):
                    self.closing.wait()

        return Reply(200, chunks(), _EVENT_STREAM)


def _error(step):
    error = {"type": "api_error", "message": f"mock {step.get('status')}", **step.get("error", {})}
    return "status" in step and Reply(step["status"], {"type": "error", "error": error}, step.get("headers", {}))


def _text_of(content):
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content or [])


def _anthropic_history(body):
    for message in body["messages"]:
        content = message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if message["role"] == "assistant":
            # Claude Code closes a turn that was cut off with these words of its own.
            if all(block["type"] != "tool_use" for block in blocks) and _text_of(blocks) != "No response requested.":
                yield "reply", _text_of(blocks)
            continue
        for block in blocks:
            is_result = block["type"] == "tool_result"
            yield ("result", _text_of(block.get("content"))) if is_result else ("prompt", block.get("text", ""))


def _anthropic_events(step, model):
    usage = {"input_tokens": TOKENS_IN, "output_tokens": 1}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": model, "content": []}
    yield {"type": "message_start", "message": {**message, "stop_reason": None, "usage": usage}}
    for index, part in enumerate(step.get("tools", [step])):
        if "tool" in part:
            block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": part["tool"], "input": {}}
            delta, reason = {"type": "input_json_delta", "partial_json": json.dumps(part["input"])}, "tool_use"
        else:
            block = {"type": "text", "text": ""}
            delta, reason = {"type": "text_delta", "text": part.get("text", "working")}, "end_turn"
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": TOKENS_OUT}}
    yield {"type": "message_stop"}


def _openai_history(body):
    for item in body["input"]:
        if item.get("type", "").endswith("_call_output"):
            yield "result", _text_of(item["output"])
        elif item.get("role") in ("user", "assistant"):
            yield "prompt" if item["role"] == "user" else "reply", _text_of(item["content"])


def _openai_events(step):
    response = {"id": f"resp_{uuid.uuid4().hex}"}
    yield {"type": "response.created", "response": response}
    for index, part in enumerate(step.get("tools", [step])):
        yield from _openai_item_events(part, index)
    usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT, "total_tokens": TOKENS_IN + TOKENS_OUT}
    yield {"type": "response.completed", "response": {**response, "usage": usage}}


def _openai_item_events(step, index):
    if "tool" not in step:
        item, text = (
            {"type": "message", "id": f"msg_{uuid.uuid4().hex}", "role": "assistant"},
            step.get("text", "working"),
        )
        yield {"type": "response.output_item.added", "output_index": index, "item": {**item, "content": []}}
        yield {"type": "response.output_text.delta", "item_id": item["id"], "output_index": index, "delta": text}
        item["content"] = [{"type": "output_text", "text": text}]
    elif isinstance(step["input"], str):
        item = {"type": "custom_tool_call", "input": step["input"]}
    else:
        item = {"type": "function_call", "arguments": json.dumps(step["input"])}
    if "tool" in step:
        item |= {"call_id": f"call_{uuid.uuid4().hex}", "name": step["tool"]}
    yield {"type": "response.output_item.done", "output_index": index, "item": item}


def _gemini_history(body):
    for message in body["contents"]:
        for part in message["parts"]:
            if "functionResponse" in part:
                yield "result", json.dumps(part["functionResponse"]["response"])
            elif "text" in part:
                yield "prompt" if message["role"] == "user" else "reply", part["text"]


def _gemini_chunk(step, *, ends):
    call = {"functionCall": {"name": step.get("tool"), "args": step.get("input")}}
    parts = [] if step.get("blocked") else [call if "tool" in step else {"text": step.get("text", "")}]
    ending = {"finishReason": "SAFETY" if step.get("blocked") else "STOP"} if ends else {}
    usage = {
        "promptTokenCount": TOKENS_IN,
        "candidatesTokenCount": TOKENS_OUT,
        "totalTokenCount": TOKENS_IN + TOKENS_OUT,
    }
    return {"candidates": [{"content": {"role": "model", "parts": parts}, **ending}], "usageMetadata": usage}
