site_name: skpacbayes
docs_dir: ../docs
site_dir: ../site
strict: true
theme:
  name: material
  font: false
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
markdown_extensions:
  - tables
  - pymdownx.superfences
  - toc:
      permalink: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [..]
          options:
            docstring_style: numpy
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            merge_init_into_class: true
            filters: ["!^_"]
nav:
  - Guide:
      - index.md
      - fitting.md
      - meaning.md
      - metrics.md
      - requirements.md
      - intervals.md
      - abstention.md
      - reporting.md
      - deployment.md
      - monitoring.md
  - Reference:
      - reference/how_it_works.md
      - reference/any_model.md
      - reference/settings.md
      - reference/pipelines.md
      - reference/dask.md
      - reference/plots.md
      - reference/formats.md
      - reference/benchmarks.md
      - reference/api.md
      - changelog.md
  - Proofs:
      - reference/theory.md
      - reference/exact_tail.md
      - reference/metrics_theory.md
      - reference/requirements_theory.md
      - reference/monitoring_theory.md
      - reference/paper.md
