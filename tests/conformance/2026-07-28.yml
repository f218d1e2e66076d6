# The scenarios of protocol 2026-07-28 that are expected to fail, and why.
#
# The suite also runs some that it does not score and that have no fixtures here:
# tasks-* test an extension that the server does not offer, and
# json-schema-2020-12 wants keywords at the root of an input schema that no signature gives.
server:
  # The server offers tools only: no resources, no prompts, and so nothing to complete.
  - resources-list
  - resources-read-text
  - resources-read-binary
  - resources-templates-read
  - sep-2164-resource-not-found
  - prompts-list
  - prompts-get-simple
  - prompts-get-with-args
  - prompts-get-embedded-resource
  - prompts-get-with-image
  - completion-complete
  - input-required-result-non-tool-request
  - caching:sep-2549-prompts-list-caching-hints
  - caching:sep-2549-resources-list-caching-hints
  - caching:sep-2549-resources-templates-list-caching-hints

  # A plugin may not use the client's model or roots, so no tool can require them.
  - input-required-result-basic-sampling
  - input-required-result-basic-list-roots
  - input-required-result-multiple-input-requests
  - input-required-result-capability-check
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400

  # The server asks one question, whether a call may run. These want a tool's own questions.
  - input-required-result-basic-elicitation:sep-2322-elicitation-incomplete
  - input-required-result-multi-round

  # It answers a question that was never asked, without requestState. That confirms nothing.
  - input-required-result-ignore-extra-params
