from msop_harness.api import Response, Token


def read(request):
    """The first two bills get a doubtful null."""
    is_hard = request.messages[-1].text.count("smudged")
    value = Token("null", -1) if is_hard else Token("1", -0.01)
    return Response(
        f'{{"shop": "North", "n": {value.text}}}', tokens=[Token('{"shop": "North", "n": ', 0), value, Token("}", 0)]
    )
