site_name: slicpy
site_description: Write a Bayesian model once; sample, edit, cross-validate and export it.
use_directory_urls: false  # so that the built site opens from a folder
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: true
            merge_init_into_class: true
            members_order: source
            docstring_section_style: list
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            filters: ["!^_"]

nav:
  - Start:
      - index.md
      - tutorial.md
      - examples.md
      - coming-from.md
  - Writing models:
      - language.md
      - functions.md
      - distributions.md
      - formulas.md
      - editing.md
      - inspecting.md
      - text-form.md
  - Fitting:
      - sampler.md
      - starting-values.md
      - glmm.md
      - scaling.md
  - Using a fit:
      - prediction.md
      - cross-validation.md
      - plots.md
      - saving.md
      - stan.md
      - command-line.md
  - Reference:
      - api.md
      - limits.md
      - performance.md
      - changelog.md
  - Inside:
      - architecture.md
      - compiler.md
      - passes.md
      - contributing.md
