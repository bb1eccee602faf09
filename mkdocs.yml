# `make docs` builds the site. docs/site/hooks.py makes every path here relative to the repository's root.
site_name: mindrecord
site_description: A fast reader, writer and data loader for MindRecord
site_dir: target/site
use_directory_urls: false
strict: true
hooks: [docs/site/hooks.py]
not_in_nav: |
  /examples/
  /LICENSE.md
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  # The site loads nothing from other hosts.
  font: false
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
  features: [content.code.copy, navigation.footer]
extra:
  generator: false
extra_css: [docs/site/style.css]

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      # The same anchors as on GitHub.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

plugins:
  - search:
      separator: '[\s\-,:!=\[\]()"`/]+|\.(?!\d)'
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            allow_inspection: false
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            line_length: 76
            docstring_section_style: list

nav:
  - Home: README.md
  - 中文快速入门: README.zh-CN.md
  - MindSpore:
      - docs/mindspore.md
      - docs/migration.md
  - Prepare data:
      - docs/converting.md
      - docs/files.md
      - docs/editing.md
  - Load and train:
      - docs/loader.md
      - docs/images.md
      - docs/language-models.md
      - docs/fine-tuning.md
      - docs/pytorch.md
      - docs/cloud.md
  - docs/tuning.md
  - Python API:
      - Overview: docs/api/index.md
      - docs/api/files.md
      - docs/api/editing.md
      - docs/api/converters.md
      - docs/api/sources.md
      - docs/api/pipelines.md
      - docs/api/samplers.md
      - docs/api/config.md
      - docs/api/vision.md
      - docs/api/transforms.md
      - docs/api/integrations.md
      - docs/api/exceptions.md
  - Rust crates:
      - mindrecord: crates/mindrecord/README.md
      - mindrecord-loader: crates/mindrecord-loader/README.md
      - mindrecord-transforms: crates/mindrecord-transforms/README.md
      - mindrecord-convert: crates/mindrecord-convert/README.md
      - mindrecord-cli: crates/mindrecord-cli/README.md
      - mindrecord-os: crates/mindrecord-os/README.md
  - Reference:
      - docs/command.md
      - docs/guarantees.md
      - docs/speed.md
      - CHANGELOG.md
  - Development:
      - CONTRIBUTING.md
      - docs/architecture.md
      - docs/format.md
