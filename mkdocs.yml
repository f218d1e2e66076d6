site_name: plughost
site_description: A plugin host for Python
site_dir: build/site
use_directory_urls: false # so that links work when the site is opened from disk
exclude_docs: /hooks/
strict: true

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start: index.md
  - Tutorials:
      - tutorials/run-plugins.md
      - tutorials/write-a-plugin.md
      - tutorials/add-plugins-to-an-application.md
  - How-to:
      - Run plugins:
          - how-to/manage-plugins.md
          - how-to/mcp-servers.md
          - how-to/sandbox.md
          - how-to/upgrades.md
          - how-to/lock-files.md
          - how-to/observability.md
          - how-to/scaling.md
      - Use operations:
          - how-to/call-operations.md
          - how-to/batches.md
          - how-to/workflows.md
          - how-to/serve-mcp.md
          - how-to/tool-calling.md
          - how-to/selection.md
          - how-to/console.md
      - Write plugins:
          - how-to/files-and-streams.md
          - how-to/check-a-plugin.md
          - how-to/typed-client.md
          - how-to/class-plugins.md
      - Build an application:
          - how-to/extension-points.md
          - how-to/services.md
          - how-to/embed.md
          - how-to/coming-from.md
  - Reference:
      - Python API:
          - reference/api/index.md
          - reference/api/calling.md
          - reference/api/plugins.md
          - reference/api/applications.md
          - reference/api/class-plugins.md
          - reference/api/models-and-servers.md
          - reference/api/workflows.md
          - reference/api/testing.md
      - reference/commands.md
      - reference/command-line.md
      - reference/settings.md
      - reference/errors.md
      - reference/handlers.md
      - reference/mcp-plugins.md
      - reference/model-formats.md
      - reference/http-api.md
      - reference/batches.md
      - reference/workflows.md
      - reference/platforms.md
  - Background:
      - security.md
      - performance.md
      - architecture.md
      - contributing.md

theme:
  name: material
  font: false # the default fonts come from a CDN
  features:
    - content.code.copy
    - navigation.footer
    - navigation.indexes
    - navigation.sections
    - search.highlight
    - toc.follow
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

hooks:
  - docs/hooks/commands.py
  - docs/hooks/fences.py
  - docs/hooks/offline_search.py

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/hooks/signatures.py]
            docstring_options: { returns_multiple_items: false, returns_named_value: false }
            docstring_section_style: list
            filters: ["!^_"]
            group_by_category: false
            heading_level: 2
            line_length: 80
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_overloads: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            signature_crossrefs: true

watch: [src]
