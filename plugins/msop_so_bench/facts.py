"""Facts about the release of SO-Bench that we follow."""

COMMIT = "37874230ad1ec98ae8619489d200565c38b07c7a"
SAMPLES = 1751
SCRIPT = "convert_to_eval_jsonl.py"
RECORD = "prepared.json"
"""This file records what `data prepare` fetched: revisions and row counts."""

DOMAINS = {
    "ui": ("rico", "screenspotpro", "webui"),
    "natural": ("hiertext",),
    "documents": ("omnidocbench", "docvqa", "infographicvqa"),
    "charts": ("chartmuseum", "chartqapro", "vistext"),
}
"""The labels name no domain, so this grouping of their image sources is inferred."""
DOMAIN_OF = {source: domain for domain, sources in DOMAINS.items() for source in sources}
ESTIMATED_GB = {"ui": 8, "natural": 1, "documents": 6, "charts": 1}
"""These rough sizes serve the message about absent data. `data prepare` asks the hosts for the true ones."""
