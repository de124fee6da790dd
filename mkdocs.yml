site_name: selfreport
strict: true
theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy]
exclude_docs: "*.py"
hooks: [docs/generated.py]
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions: [tables, pymdownx.highlight, pymdownx.superfences, {toc: {permalink: true}}]
plugins:
  - offline
  - search:
      # Common words stay in the index, since flags such as --fail-on-change hold them.
      pipeline: [trimmer]
      # Names such as answer_mass and run.ask, and numbers such as 0.5, stay whole.
      separator: '(?:[\s\-–,:;!?=\[\](){}"“”`/|*]|&\w+;|(?<!\brun)\.(?!\d)|\.(?!\w))+'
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
            separate_signature: true
            line_length: 80
            heading_level: 3
            members_order: source
            filters: ["!^_"]
extra_css: [site.css]
extra:
  generator: false
  # A browser starts no worker from disk. Without a shim of this name, the offline plugin would fetch one.
  polyfills: [assets/iframe-worker.js, assets/queries.js]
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
      - glossary.md
      - commands.md
      - settings.md
      - findings.md
      - instruments.md
      - python.md
      - run-folder.md
      - performance.md
      - architecture.md
