"""Reinforcement learning with verifiable rewards, through TRL's `GRPOTrainer`."""

import logging
from collections.abc import Callable
from typing import Any

import datasets
import trl

from msop_transformers.constraint import Reasoning

from .plan import Plan
from .session import Session

log = logging.getLogger("msop_harness.train")


def fit(plan: Plan) -> None:
    session, flags = Session(plan), plan.flags
    encoder = session.encoder

    def rows(columns: dict[str, list[int]]) -> dict[str, list[Any]]:
        requests = [plan.examples[number].request for number in columns["example"]]
        pictures = [[image.open(encoder.image_size) for image in request.images] for request in requests]
        return columns | {"prompt": list(map(encoder.chat, requests)), "images": pictures}

    longest = max(example.request.generation.max_tokens or 4096 for example in plan.examples)
    settings = trl.GRPOConfig(
        **session.arguments(),
        per_device_train_batch_size=flags.batch_size * flags.generations,
        num_generations=flags.generations,
        max_completion_length=plan.settings.max_tokens or longest,
        temperature=plan.settings.temperature,
        reward_weights=list(flags.reward.values()),
        chat_template_kwargs=encoder.template_options,
    )
    trainer = trl.GRPOTrainer(
        session.model,
        reward_funcs=[_reward(session, figure) for figure in flags.reward],
        args=settings,
        train_dataset=datasets.Dataset.from_dict({"example": range(len(plan.examples))}).with_transform(rows),
        processing_class=encoder.processor,
    )
    session.run(trainer)
    shares = [entry["frac_reward_zero_std"] for entry in trainer.state.log_history if "frac_reward_zero_std" in entry]
    if shares and min(shares) == 1:
        log.warning("Each sample's answers all had one reward, so nothing was learnt. Start from `train sft`'s result.")


def _reward(session: Session, figure: str) -> Callable[..., list[float]]:
    encoder, examples = session.encoder, session.plan.examples
    opening = Reasoning.start if Reasoning().is_open(encoder.prompt(examples[0].request)) else ""

    def reward(completion_ids: list[list[int]], example: list[int], **_: object) -> list[float]:
        shares = []
        for tokens, number in zip(completion_ids, example, strict=True):
            text = opening + encoder.decode(tokens, session.end_tokens)
            right, total = examples[number].task.score(examples[number].sample, text)[figure]
            if figure.startswith("num_"):
                shares.append(right)
            else:
                shares.append(right / total if total else 0.0)
        return shares

    reward.__name__ = figure  # TRL names the reward so in its log.
    return reward
