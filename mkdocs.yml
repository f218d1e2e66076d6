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
