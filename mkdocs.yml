site_name: dqlab
site_description: A data quality toolkit for pandas and Jupyter

theme:
  name: material
  # The manual loads nothing from other hosts.
  font: false
  features: [navigation.tabs, navigation.indexes, navigation.sections, navigation.footer]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

# So that the links work when site/index.html is opened as a file.
use_directory_urls: false

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - admonition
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
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - How-to guides:
      - how-to/index.md
      - how-to/read.md
      - how-to/investigate.md
      - how-to/check.md
      - how-to/nightly.md
      - how-to/clean.md
      - how-to/impute.md
      - how-to/large-data.md
      - how-to/database.md
      - how-to/monitor.md
      - how-to/share.md
      - how-to/extend.md
      - how-to/contribute.md
  - Concepts:
      - concepts/index.md
      - concepts/promises.md
      - concepts/glossary.md
      - concepts/architecture.md
  - Reference:
      - reference/index.md
      - API:
          - reference/api/dataquality.md
          - reference/api/reading.md
          - reference/api/rules.md
          - reference/api/repair.md
          - reference/api/feeds.md
          - reference/api/project.md
          - reference/api/pipelines.md
          - reference/api/extending.md
          - reference/api/results.md
      - Reading:
          - reference/files.md
          - reference/values.md
          - reference/sources.md
          - reference/scanning.md
          - reference/databases.md
      - Profiling:
          - reference/state.md
          - reference/metrics.md
          - reference/meanings.md
          - reference/findings.md
          - reference/numbers.md
          - reference/text.md
          - reference/time.md
          - reference/anomalies.md
          - reference/weights.md
          - reference/refresh.md
          - reference/history.md
      - Rules:
          - reference/rules.md
          - reference/database-rules.md
          - reference/expressions.md
          - reference/suggestions.md
          - reference/bands.md
          - reference/accepted-rules.md
          - reference/rule-files.md
          - reference/contracts.md
          - reference/store.md
      - Repair:
          - reference/repair.md
          - reference/imputation.md
          - reference/imputer-choice.md
      - Projects:
          - reference/project.md
          - reference/project-rules.md
      - Pipelines and feeds:
          - reference/pipelines.md
          - reference/jobs.md
          - reference/monitor.md
          - reference/feeds.md
          - reference/subscribing.md
      - Views:
          - reference/explorer.md
          - reference/explorer-overview.md
          - reference/explorer-rows.md
          - reference/explorer-windows.md
          - reference/explorer-steps.md
          - reference/explorer-repair.md
          - reference/explorer-impute.md
          - reference/explorer-constraints.md
          - reference/explorer-refresh.md
          - reference/status-page.md
          - reference/job-view.md
          - reference/feeds-view.md
          - reference/dashboards.md
          - reference/jupyterlab.md
      - reference/formats.md
  - Benchmarks: benchmarks.md
