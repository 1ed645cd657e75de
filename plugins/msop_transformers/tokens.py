"""Divide an answer's text among the tokens that wrote it."""

from collections.abc import Callable, Sequence

from msop_harness.api import Token


def with_texts(
    tokens: Sequence[Token], ids: Sequence[int], decode: Callable[[Sequence[int]], str], text: str, opening: str = ""
) -> tuple[Token, ...]:
    """Return `tokens` with texts that join to `opening + text`. `ids` decode to `text`, up to any stop string.

    Alone, a token may lack its leading space or be part of a character. So each is decoded after the last that wrote
    something, and is given only what `text` really has at that place.
    """
    texts = []
    start = read = 0  # `ids[start:read]` last wrote something, and are decoded again before the next token.
    at = 0  # So much of `text` has been given out.
    for end in range(1, len(ids) + 1):
        new = decode(ids[start:end])[len(decode(ids[start:read])) :] if at < len(text) else ""
        # vLLM decodes after the prompt, and so keeps a first space that SentencePiece would drop.
        found = next((each for each in (new, f" {new}") if each.startswith(text[at : at + len(each)])), "")
        piece = text[at : at + len(found)] if new else ""
        texts.append(piece)
        if piece:
            start, read, at = read, end, at + len(piece)
    if texts:
        texts[-1] += text[at:]
        texts[0] = opening + texts[0]
    return tuple(token._replace(text=each) for token, each in zip(tokens, texts, strict=True))
