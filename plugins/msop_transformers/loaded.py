"""A model in memory: from a batch of requests to their responses."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import jinja2
import torch
import transformers

from msop_harness.api import JSON, Fatal, HarnessError, Request, Response, Unsupported, Usage

from .constraint import Constraints, Reasoning
from .decoding import Loop, Row
from .device import best_device, best_dtype, tune_for_cpu
from .engines import Grammar
from .settings import LocalSettings
from .weights import Weights


@dataclass(frozen=True)
class Job:
    request: Request
    grammar: Grammar | None
    done: Callable[[Response | HarnessError], None]


class LoadedModel:
    def __init__(self, weights: Weights, settings: LocalSettings, device: str, image_size: int | None) -> None:
        self.settings = settings
        self.image_size = image_size
        self.reasoning = Reasoning()
        transformers.utils.logging.disable_progress_bar()
        device = best_device() if device == "auto" else device
        dtype = best_dtype(device) if settings.dtype == "auto" else settings.dtype
        source: dict[str, Any] = {"revision": weights.commit, "trust_remote_code": settings.trust_remote_code}
        config = transformers.AutoConfig.from_pretrained(weights.name, **source)
        kind, self.sees = _model_class(config)
        reader: Any = transformers.AutoProcessor if self.sees else transformers.AutoTokenizer
        self.processor = reader.from_pretrained(weights.name, **source)
        self.tokenizer = getattr(self.processor, "tokenizer", self.processor)
        self.tokenizer.padding_side = "right" if config.is_encoder_decoder else "left"
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        # Such a processor scales every image to that edge, up as well as down, so shrinking the image is not enough.
        if image_size and self.sees and dict(self.processor.image_processor.size or {}).keys() == {"longest_edge"}:
            self.processor.image_processor.size = type(self.processor.image_processor.size)(longest_edge=image_size)
        placement = "auto" if device == "cuda" else device
        self.model = kind.from_pretrained(weights.name, dtype=dtype, device_map=placement, **source).eval()
        if device == "cpu":
            tune_for_cpu(self.model)
        self.details = {"device": device, "dtype": dtype}
        self.context: int = getattr(config.get_text_config(), "max_position_embeddings", None) or 10**9
        ends = self.model.generation_config.eos_token_id
        self.end_tokens = frozenset([*(ends if isinstance(ends, list) else [ends]), self.tokenizer.eos_token_id]) - {
            None
        }
        marks = (self.reasoning.start, self.reasoning.end)
        added = self.tokenizer.added_tokens_decoder.items()
        self._unprinted = self.end_tokens | {
            number for number, token in added if token.special and token.content not in marks
        }

    @cached_property
    def constraints(self) -> Constraints:
        return Constraints(self.settings.engine, self.tokenizer, self.reasoning)

    def prompt(self, request: Request) -> str:
        if request.images and not self.sees:
            raise Unsupported("this model reads text only, and the request has an image")
        if not self.processor.chat_template:
            if request.images:
                raise Fatal(
                    "the model has no chat template, so nothing says where its images go. Use its instruct form."
                )
            return "\n\n".join(message.text for message in request.messages)
        chat = [
            {"role": message.role, "content": list(map(_part, message.parts)) if self.sees else message.text}
            for message in request.messages
        ]
        try:
            options = self.settings.chat_template_kwargs
            return str(self.processor.apply_chat_template(chat, add_generation_prompt=True, tokenize=False, **options))
        except jinja2.TemplateError as error:
            raise Unsupported(f"the model's chat template refuses the prompt: {error}") from None

    def encode(self, requests: Sequence[Request]) -> Any:
        """The model's inputs, padded on the left."""
        texts = [self.prompt(request) for request in requests]
        start = self.tokenizer.bos_token
        # A text model's template writes all its special tokens. A processor's may leave the start token out.
        templated = texts[0].startswith(start) if start and self.sees else bool(self.processor.chat_template)
        inputs: dict[str, Any] = {
            "text": texts,
            "padding": True,
            "return_tensors": "pt",
            "add_special_tokens": not templated,
        }
        if any(request.images for request in requests):
            inputs["images"] = [[image.open(self.image_size) for image in request.images] for request in requests]
        try:
            return self.processor(**inputs)
        except (ValueError, TypeError) as error:
            raise Unsupported(f"the model's processor refuses the input: {error}") from None

    def run(self, jobs: Sequence[Job], cancelled: threading.Event) -> None:
        """Call each job's `done` as it ends. An error about the batch as a whole is raised."""
        requests = list({job.request.messages: job.request for job in jobs}.values())
        places = {request.messages: place for place, request in enumerate(requests)}
        rows: list[Row] = []
        loop = Loop(rows, self.end_tokens, self.tokenizer.decode, cancelled)
        inputs = self.encode(requests)
        lengths = inputs["attention_mask"].sum(dim=1).tolist()
        if max(lengths) >= self.context:
            raise Unsupported(f"the prompt has {max(lengths):,} tokens, and the model's context is {self.context:,}")
        for job in jobs:
            place, prompt = places[job.request.messages], self.prompt(job.request)
            budget = min(job.request.generation.max_tokens or self.context, self.context - lengths[place])
            constraint = self.constraints.fresh(job.grammar, prompt) if job.grammar else None
            finish = partial(self._finish, job, lengths[place], self.reasoning.is_open(prompt))
            rows.append(Row(place, job.request.generation, budget, constraint, finish))
        inputs = inputs.to(self.model.device, dtype=self.model.dtype) if self.sees else inputs.to(self.model.device)
        with torch.inference_mode():
            self.model.generate(
                **inputs, custom_generate=loop, max_new_tokens=max(row.budget for row in rows), use_cache=True,
                num_beams=1, cache_implementation="dynamic", pad_token_id=self.tokenizer.pad_token_id,
            )  # fmt: skip

    def _finish(self, job: Job, prompt_tokens: int, reasoning: bool, row: Row) -> None:
        if row.error:
            return job.done(row.error)
        printed = [token for token in row.tokens if token not in self._unprinted]
        text = self.tokenizer.decode(printed, clean_up_tokenization_spaces=False)
        for stop in row.generation.stop:
            text = text.partition(stop)[0]
        # With its opening mark back, reasoning that was cut off cannot be taken for an answer.
        text = self.reasoning.start + text if reasoning else text
        usage = Usage(input_tokens=prompt_tokens, output_tokens=len(row.tokens))
        details = self.details | (job.grammar.details if job.grammar else {})
        return job.done(Response(text, "truncated" if row.truncated else "ok", usage, details, round(row.seconds, 4)))


def _part(part: object) -> JSON:
    return {"type": "text", "text": part} if isinstance(part, str) else {"type": "image"}


def _model_class(config: Any) -> tuple[Any, bool]:
    """The auto class, and whether it reads images."""
    remote = getattr(config, "auto_map", None) or {}
    if type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING or "AutoModelForImageTextToText" in remote:
        return transformers.AutoModelForImageTextToText, True
    text_kind = transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
    return text_kind, hasattr(config, "vision_config")
