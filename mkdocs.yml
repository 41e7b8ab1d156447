site_name: cvxprune
theme:
  name: material
  font: false
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., adapters]
          options:
            docstring_style: numpy
            heading_level: 3
            preload_modules: [cvxprune_adapters]
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - Use:
      - settings.md
      - compare.md
      - models.md
      - boosters.md
      - estimators.md
      - plots.md
      - scale.md
      - significance.md
      - matlab.md
  - Methods:
      - tolerance.md
      - mathematics.md
      - heuristics.md
  - Benchmarks:
      - default-call.md
      - size.md
      - speed.md
      - method-study.md
      - solver-study.md
  - api.md
  - architecture.md
