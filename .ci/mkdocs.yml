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
  - index.md
  - meaning.md
  - settings.md
  - any_model.md
  - pipelines.md
  - groups.md
  - metrics.md
  - dask.md
  - reporting.md
  - plots.md
  - theory.md
  - exact_tail.md
  - metrics_theory.md
  - paper.md
  - benchmarks.md
  - glossary.md
  - api.md
