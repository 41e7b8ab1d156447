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
  - Guide:
      - settings.md
      - compare.md
      - deployment.md
      - estimators.md
      - significance.md
      - plots.md
      - scale.md
      - matlab.md
  - Reference:
      - tolerance.md
      - models.md
      - boosters.md
      - wrappers.md
      - rankers.md
      - mathematics.md
      - heuristics.md
      - api.md
      - architecture.md
  - Benchmarks:
      - default-call.md
      - size.md
      - budgets.md
      - speed.md
      - method-study.md
      - solver-study.md
