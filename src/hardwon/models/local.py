"""A model that runs in this process, through transformers."""

from __future__ import annotations

import json
import os
import threading
import time
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from hardwon.config import expand
from hardwon.errors import MissingExtraError
from hardwon.models.adapter import Adapter
from hardwon.models.faults import CallError, late
from hardwon.models.protocol import ModelReply, ModelRequest

_TOOLS = """You can call these tools:
{tools}
Write each call as <tool_call>{{"name": "the tool's name", "arguments": {{...}}}}</tool_call>"""

_loaded: dict[str, _Loaded] = {}
_loading = threading.Lock()


def _unlock() -> None:
    """A fork leaves behind the thread that may hold a lock."""
    global _loading
    _loading = threading.Lock()
    for model in _loaded.values():
        model.turn = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock)


class Local(Adapter):
    """`source` is a repository on the Hugging Face Hub, or a folder with a model or a PEFT adapter."""

    def __init__(self, source: str) -> None:
        folder = expand(source)
        self._source = str(folder.resolve()) if os.path.isdir(folder) else source  # noqa: PTH112 - any text
        self.name = f"local:{self._source}"
        if not all(map(find_spec, ("torch", "transformers", "peft"))):
            raise MissingExtraError.needed_for(f"The model {self.name!r}", "torch")

    def load(self) -> None:
        with _loading:
            if self._source not in _loaded:
                try:
                    _loaded[self._source] = _Loaded(self._source)
                except (OSError, ValueError) as error:
                    raise CallError(
                        f"{self.name} cannot be loaded: check the name and the network, or give a folder"
                        f" that holds the model ({str(error).partition(chr(10))[0]})"
                    ) from error

    def complete(self, request: ModelRequest) -> ModelReply:
        try:
            return _loaded[self._source].generate(request)
        except TimeoutError:
            raise late(self.name, request.timeout) from None

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        return 0.0


class _Loaded:
    def __init__(self, source: str) -> None:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        import torch
        import transformers

        adapter = Path(source, "adapter_config.json")
        base = json.loads(adapter.read_bytes())["base_model_name_or_path"] if adapter.is_file() else source
        has_tokenizer = Path(source, "tokenizer_config.json").is_file()
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(source if has_tokenizer else base)
        gpu = torch.cuda.is_available()
        # With AMX a CPU reads a prompt about three times as fast in bfloat16. Older versions cannot tell.
        amx = hasattr(torch.cpu, "get_capabilities") and torch.cpu.get_capabilities().get("amx_bf16")
        dtype = torch.bfloat16 if (torch.cuda.is_bf16_supported() if gpu else amx) else torch.float32
        model = transformers.AutoModelForCausalLM.from_pretrained(base, dtype=dtype)
        if adapter.is_file():
            from peft import PeftModel

            model = PeftModel.from_pretrained(model, source)
        self._model = model.to("cuda" if gpu else "cpu").eval()
        self.turn = threading.Lock()
        self._deadline = 0.0
        # Between layers and not between tokens, since reading a long prompt is one long pass.
        for stack in self._model.modules():
            for layer in stack if isinstance(stack, torch.nn.ModuleList) else ():
                layer.register_forward_pre_hook(self._check_time)

    def generate(self, request: ModelRequest) -> ModelReply:
        deadline = time.monotonic() + request.timeout
        if not self.turn.acquire(timeout=request.timeout):
            raise TimeoutError
        try:
            self._deadline = deadline
            return self._generate(request)
        finally:
            self.turn.release()

    def _generate(self, request: ModelRequest) -> ModelReply:
        import torch

        tokenizer, model = self._tokenizer, self._model
        prompt = encode(tokenizer, request)
        context = getattr(model.config, "max_position_embeddings", None) or len(prompt) + request.max_tokens
        most = min(request.max_tokens, context - len(prompt))
        if most < 1:
            raise CallError(
                f"the prompt has {len(prompt):,} tokens, and the model reads {context:,}: choose another"
            )
        ends = model.generation_config.eos_token_id
        ends = sorted({*(ends if isinstance(ends, list) else [ends]), tokenizer.eos_token_id} - {None})
        sampling = {"temperature": request.temperature} if request.temperature > 0 else {}
        inputs = torch.tensor([prompt], device=model.device)
        output = model.generate(
            input_ids=inputs,
            attention_mask=torch.ones_like(inputs),
            max_new_tokens=most,
            eos_token_id=ends,
            pad_token_id=ends[0],
            do_sample=bool(sampling),
            **sampling,
        )[0, len(prompt) :].tolist()
        return ModelReply(
            text=tokenizer.decode(output, skip_special_tokens=True),
            cut_off=output[-1] not in ends,
            input_tokens=len(prompt),
            output_tokens=len(output),
            cost=0.0,
        )

    def _check_time(self, *_: object) -> None:
        if time.monotonic() > self._deadline:
            raise TimeoutError


def encode(tokenizer: Any, request: ModelRequest) -> list[int]:
    """The tokens that the model continues from."""
    from jinja2 import TemplateError

    system, prompt = request.system, request.prompt
    for token in tokenizer.added_tokens_decoder.values():  # quoted output must not be able to end the turn
        if token.special:
            prompt = prompt.replace(token.content, f"{token.content[0]} {token.content[1:]}")
    tools = [
        {"name": t.name, "description": t.description, "parameters": t.parameters} for t in request.tools
    ]
    if tools and "tools" not in str(tokenizer.chat_template):
        listed = "\n".join(json.dumps(tool, default=dict) for tool in tools)
        system, tools = f"{system}\n\n{_TOOLS.format(tools=listed)}".strip(), []
    joined = f"{system}\n\n{prompt}".strip()
    if not tokenizer.chat_template:
        return list(tokenizer.encode(f"{joined}\n"))

    def chat(**turns: str) -> list[int]:
        text = tokenizer.apply_chat_template(
            [{"role": role, "content": content} for role, content in turns.items()],
            tools=[{"type": "function", "function": tool} for tool in tools] or None,
            add_generation_prompt=True,
            enable_thinking=False,
            tokenize=False,
        )
        return list(tokenizer.encode(text, add_special_tokens=False))

    try:
        return chat(system=system, user=prompt) if system else chat(user=prompt)
    except TemplateError:  # some have no system role
        return chat(user=joined)
