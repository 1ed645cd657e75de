"""A running vLLM engine."""

import asyncio
import itertools
import json
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
import transformers
import vllm
from vllm.exceptions import VLLMClientError
from vllm.lora.request import LoRARequest
from vllm.renderers import ChatParams
from vllm.sampling_params import RequestOutputKind, StructuredOutputsParams
from vllm.usage.usage_lib import UsageContext
from vllm.v1.engine.async_llm import AsyncLLM
from vllm.v1.engine.exceptions import EngineDeadError

from msop_harness.api import JSON, Fatal, Generation, Request, Response, SampleFailed, Token, Unsupported, Usage
from msop_transformers import tool
from msop_transformers.constraint import Reasoning
from msop_transformers.engines import ANY_JSON, Grammar
from msop_transformers.settings import BackendSettings
from msop_transformers.tokens import with_texts
from msop_transformers.weights import Weights

from .capacity import ContextLength, in_flight
from .clock import SharedClock

_ENGINES = {
    "llguidance": ("guidance", "json"),
    "xgrammar": ("xgrammar", "grammar"),
    "outlines_core": ("outlines", "regex"),
}
"""Each engine has vLLM's name for it, and the form in which it takes a grammar with our white-space rule."""
_CURE = (
    "If memory is short, lower max_model_len or max_num_seqs, change gpu_memory_utilization, or raise "
    "tensor_parallel_size. If weights are missing, run `hf download`. VLLM_LOGGING_LEVEL=INFO shows vLLM's log."
)
_REFUSALS = (VLLMClientError, ValueError, jinja2.TemplateError)
_LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)
_starting = threading.Lock()
"""Engines start in turn, as each measures the free memory and borrows standard output."""


class Engine:
    def __init__(
        self,
        weights: Weights,
        lora: Weights | None,
        settings: BackendSettings,
        image_size: int | None,
        passed: dict[str, JSON],
    ) -> None:
        self.settings = settings
        self.image_size = image_size
        self._numbers = itertools.count()
        self._clock = SharedClock()
        self._queue = asyncio.Lock()
        self._takes_tools: bool | None = None
        try:
            source = {"revision": weights.commit, "trust_remote_code": settings.trust_remote_code}
            tokenizer = transformers.AutoTokenizer.from_pretrained(weights.name, **source)
            self._decode = partial(tokenizer.decode, skip_special_tokens=True, clean_up_tokenization_spaces=False)
            self._reasons, self._opens_reasoning = _reasoning(tokenizer, settings.chat_template_kwargs)
            arguments = self._arguments(weights, source) | passed
            constraints = {"backend": _ENGINES[settings.engine][0]} | passed.get("structured_outputs_config", {})
            arguments["structured_outputs_config"] = vllm.config.StructuredOutputsConfig(**constraints)
            self._lora = None
            if lora:
                folder = _adapter_folder(lora)
                rank = json.loads((folder / "adapter_config.json").read_bytes())["r"]
                arguments = {"enable_lora": True, "max_lora_rank": min(r for r in _LORA_RANKS if r >= rank)} | arguments
                self._lora = LoRARequest("adapter", 1, str(folder))
            with _starting, _stdout_to_stderr():
                # The usage context chooses the batch sizes. Those of the offline `LLM` are the largest.
                engine_arguments = vllm.AsyncEngineArgs(**arguments)
                self.llm = AsyncLLM.from_engine_args(engine_arguments, usage_context=UsageContext.LLM_CLASS)
        except Exception as error:
            raise Fatal(f"vLLM did not start: {' '.join(str(error).split())[:500]} {_CURE}") from None
        config, model = self.llm.vllm_config, self.llm.model_config
        self._context = ContextLength(model.get_and_verify_max_len(model.original_max_model_len), model.max_model_len)
        # A request in the engine holds its images' tensors, so those beyond what it can use wait outside.
        most = in_flight(config.scheduler_config.max_num_seqs, config.parallel_config.data_parallel_size)
        self._places = asyncio.Semaphore(most)
        self._details = {
            "device": vllm.platforms.current_platform.device_type,
            "dtype": str(model.dtype).removeprefix("torch."),
            "max_model_len": str(model.max_model_len),
        }

    def _arguments(self, weights: Weights, source: dict[str, JSON]) -> dict[str, Any]:
        arguments = source | {
            "model": weights.name,
            "tokenizer_revision": weights.commit,
            "dtype": self.settings.dtype,
            "max_model_len": -1,  # As long as fits in memory.
            "generation_config": "vllm",  # Not the model's own sampling defaults.
            "disable_log_stats": True,
        }
        if self._reasons:
            arguments["reasoning_parser"] = "deepseek_r1"  # The plain parser of <think> and </think>.
        with suppress(OSError):  # A text model has no image processor.
            processor, _ = transformers.ImageProcessingMixin.get_image_processor_dict(weights.name, **source)
            if self.image_size and isinstance(size := processor.get("size"), dict) and size.keys() == {"longest_edge"}:
                arguments["mm_processor_kwargs"] = {"size": {"longest_edge": self.image_size}}
        return arguments

    def close(self) -> None:
        self.llm.shutdown()

    async def generate(self, request: Request, compiling: asyncio.Future[Grammar] | None) -> Response:
        try:
            async with self._places:
                with self._clock.share() as seconds:
                    # The engine gets requests in the order of their coming, however long a grammar takes. A sample's
                    # requests then stand side by side, and the later ones find its prompt in the prefix cache.
                    async with self._queue:
                        grammar = await compiling if compiling else None
                        prompt = await self._prompt(request)
                    result = await self._result(prompt, request.generation, grammar)
        except EngineDeadError:
            raise Fatal(f"vLLM's engine has died. {_CURE}") from None
        except _REFUSALS as error:
            raise Unsupported(f"vLLM refuses the request: {' '.join(str(error).split())[:400]}") from None
        output = result.outputs[0]
        if output.finish_reason not in ("stop", "length"):
            raise SampleFailed(f"vLLM ended the request: {output.finish_reason}", lasting=False)
        if output.finish_reason == "length" and len(output.token_ids) != request.generation.max_tokens:
            self._context.require(self._context.fitted + 1)
        usage = Usage(
            input_tokens=len(result.prompt_token_ids),
            output_tokens=len(output.token_ids),
            cached_tokens=result.num_cached_tokens,
        )
        opening = Reasoning.start if self._opens_reasoning else ""
        details = self._details | (grammar.details if grammar else {})
        if request.decoding == "tool":
            details |= tool.details(bool(self._takes_tools))
        tokens: tuple[Token, ...] = ()
        if output.logprobs:
            ids = output.token_ids
            scored = [Token("", each[id_].logprob) for id_, each in zip(ids, output.logprobs, strict=True)]
            tokens = await asyncio.to_thread(with_texts, scored, ids, self._decode, output.text, opening)
        cut_off = output.finish_reason == "length"
        return Response(opening + output.text, "truncated" if cut_off else "ok", usage, details, seconds[0], tokens)

    async def _prompt(self, request: Request) -> Any:
        if request.images and not self.llm.model_config.is_multimodal_model:
            raise Unsupported("this model reads text only, and the request has an image")
        if request.decoding == "tool" and self._takes_tools is None:
            try:
                self._takes_tools = tool.DESCRIPTION in self._decode(_token_ids(await self._rendered(tool.PROBE)))
            except _REFUSALS:
                self._takes_tools = False
        in_words = request.decoding == "tool" and not self._takes_tools
        prompt = await self._rendered(tool.in_words(request) if in_words else request)
        self._context.require(len(_token_ids(prompt)) + 1)
        return prompt

    async def _rendered(self, request: Request) -> Any:
        renderer = self.llm.renderer
        options = {"add_generation_prompt": True, "tokenize": False} | self.settings.chat_template_kwargs
        tokenizing = replace(
            renderer.default_chat_tok_params,
            add_special_tokens=False,  # The template has written them.
            max_total_tokens=self._context.asked,
        )
        _, (prompt,) = await renderer.render_chat_async(
            [await asyncio.to_thread(self._chat, request)],
            ChatParams(chat_template_kwargs=options | tool.template_options(request)),
            tokenizing,
        )
        return prompt

    async def _result(self, prompt: Any, generation: Generation, grammar: Grammar | None) -> Any:
        form = "grammar" if grammar and grammar.source == ANY_JSON else _ENGINES[self.settings.engine][1]
        sampling = vllm.SamplingParams(
            max_tokens=generation.max_tokens,
            temperature=generation.temperature or 0,
            top_p=generation.top_p or 1,
            seed=generation.seed,
            stop=list(generation.stop),
            structured_outputs=StructuredOutputsParams(**{form: grammar.source}) if grammar else None,
            # 0 asks for the chosen token's alone. Under a grammar, every `logprobs_mode` gives them after the mask.
            logprobs=0 if self.settings.logprobs and not grammar else None,
            output_kind=RequestOutputKind.FINAL_ONLY,
        )
        name = str(next(self._numbers))
        reasoning_ended = False if self._reasons else None
        results = self.llm.generate(prompt, sampling, name, lora_request=self._lora, reasoning_ended=reasoning_ended)
        return [result async for result in results][-1]

    def _chat(self, request: Request) -> list[Any]:
        def part(content: Any) -> JSON:
            if isinstance(content, str):
                return {"type": "text", "text": content}
            return {"type": "image_pil", "image_pil": content.open(self.image_size)}

        return [{"role": message.role, "content": list(map(part, message.parts))} for message in request.messages]


def _reasoning(tokenizer: Any, options: dict[str, JSON]) -> tuple[bool, bool]:
    """Whether the model will reason before it answers, and whether its chat template opens that reasoning."""
    marks = Reasoning()
    if marks.start not in str(tokenizer.chat_template):
        return False, False
    chat = [{"role": "user", "content": "?"}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False, **options)
    switched_on = "enable_thinking" in str(tokenizer.chat_template) and not prompt.rstrip().endswith(marks.end)
    return switched_on or marks.is_open(prompt), marks.is_open(prompt)


def _token_ids(prompt: Any) -> list[int]:
    ids: list[int] = prompt.get("decoder_prompt", prompt)["prompt_token_ids"]
    return ids


def _adapter_folder(lora: Weights) -> Path:
    from huggingface_hub import snapshot_download

    return Path(lora.name if lora.is_folder else snapshot_download(lora.name, revision=lora.revision))


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """The engine's processes inherit this, and native libraries in them print to standard output."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
