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
      - how_it_works.md
      - fitting.md
      - meaning.md
      - groups.md
      - metrics.md
      - requirements.md
      - reporting.md
      - deployment.md
      - monitoring.md
  - Reference:
      - any_model.md
      - settings.md
      - pipelines.md
      - dask.md
      - plots.md
      - formats.md
      - benchmarks.md
      - glossary.md
      - api.md
  - Proofs:
      - theory.md
      - exact_tail.md
      - metrics_theory.md
      - requirements_theory.md
      - monitoring_theory.md
      - paper.md
