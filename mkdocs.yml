site_name: selfreport
strict: true
theme:
  name: readthedocs
  highlightjs: false
exclude_docs: "*.py"
hooks: [docs/generated.py]
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions: [tables, fenced_code, {toc: {permalink: true}}]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            show_labels: false
            show_signature_annotations: true
            heading_level: 3
            members_order: source
            filters: ["!^_"]
extra_css: [site.css]
nav:
  - index.md
  - tutorial.md
  - results.md
  - Guides:
      - report.md
      - own-material.md
      - conversations.md
      - directions.md
      - experiments.md
      - logs.md
      - judges.md
      - gate.md
      - api-models.md
      - inspect.md
      - scale.md
  - Methods:
      - verdicts.md
      - belief.md
      - steering.md
      - denial.md
      - interviews.md
      - introspection.md
      - elicitation.md
      - audit.md
      - calibration.md
  - Reference:
      - commands.md
      - settings.md
      - findings.md
      - instruments.md
      - python.md
      - run-folder.md
      - performance.md
      - architecture.md
