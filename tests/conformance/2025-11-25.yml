# The scenarios of protocol 2025-11-25 that are expected to fail, and why.
#
# The suite also runs one that it does not score and that has no fixture here:
# json-schema-2020-12 wants keywords at the root of an input schema that no signature gives.
server:
  # The server offers tools only: no resources, no prompts, and so nothing to complete.
  - resources-list
  - resources-read-text
  - resources-read-binary
  - resources-templates-read
  - resources-subscribe
  - resources-unsubscribe
  - prompts-list
  - prompts-get-simple
  - prompts-get-with-args
  - prompts-get-embedded-resource
  - prompts-get-with-image
  - completion-complete

  # What a plugin logs stays on the server.
  - logging-set-level
  - tools-call-with-logging

  # A plugin may not use the client's model, or put questions of its own to the user.
  - tools-call-sampling
  - tools-call-elicitation
  - elicitation-sep1034-defaults
  - elicitation-sep1330-enums

  # It needs a session id, which a stateless server does not give.
  - server-sse-multiple-streams:server-sse-multiple-streams-session
