site_name: modelstow
strict: true
exclude_docs: examples/
theme:
  name: material
  font: false
  features: [content.code.copy]
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [core]
          options:
            filters: ["!^_"]
            members_order: source
            separate_signature: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}
nav:
  - index.md
  - loading.md
  - releases.md
  - backends.md
  - networks.md
  - strings.md
  - running.md
  - layers.md
  - converting.md
  - deploying.md
  - command.md
  - plugins.md
  - format.md
  - guarantees.md
  - benchmarks.md
  - tfjs.md
  - architecture.md
  - api.md
