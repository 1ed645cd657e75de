"""What a plugin author needs: data types, protocols, errors, hooks and plumbing. The submodules are private."""

from .backend import Backend, Capabilities
from .codec import JSON, parse_json, to_json
from .endpoint import Endpoint, http_error
from .errors import Fatal, HarnessError, InputError, Retry, SampleFailed, Unsupported, require_extra, suggestion
from .extract import extract as parse_answer
from .extract import without_reasoning
from .files import atomic_path, read_text, set_aside
from .hooks import hookimpl, takes_variants
from .image import Image
from .likeness import Likeness
from .note import Note
from .paths import field_path
from .protocols import Ask, Context, Dataset, Embedder, Metric, Model, OcrEngine, Prompter, Solver, Source, Strategy
from .released import Retrieved
from .reply import Reply
from .request import Generation, Message, Request, Response, Token, Usage
from .sample import Prompt, Sample
from .score import Answer, Figure, Score, Verdict
from .spec import Spec

__all__ = [
    "JSON", "Answer", "Ask", "Backend", "Capabilities", "Context", "Dataset", "Embedder", "Endpoint", "Fatal", "Figure",
    "Generation", "HarnessError", "Image", "InputError", "Likeness", "Message", "Metric", "Model", "Note", "OcrEngine",
    "Prompt", "Prompter", "Reply", "Request", "Response", "Retrieved", "Retry", "Sample", "SampleFailed", "Score",
    "Solver", "Source", "Spec", "Strategy", "Token", "Unsupported", "Usage", "Verdict", "atomic_path", "field_path",
    "hookimpl", "http_error", "parse_answer", "parse_json", "read_text", "require_extra", "set_aside", "suggestion",
    "takes_variants", "to_json", "without_reasoning",
]  # fmt: skip
