"""Send requests through a provider's batch API, and never pay for a batch twice."""
