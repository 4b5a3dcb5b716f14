site_name: revgate
strict: true
use_directory_urls: false
hooks: [scripts/pages/source_links.py, scripts/pages/command_help.py]
extra_javascript: [scripts/flag-search.js]
validation: { anchors: warn, omitted_files: warn, unrecognized_links: warn }

theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }

markdown_extensions: [pymdownx.highlight, pymdownx.superfences, { toc: { permalink: true } }]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., agents, baselines]
          options:
            extensions: [scripts/pages/doctests.py]
            show_root_heading: true
            show_source: false
            merge_init_into_class: true
            separate_signature: false
            # A docstring may describe keywords that its class passes on to a base class.
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }

nav:
  - index.md
  - Start: [start/score.md, start/train.md, start/guard.md]
  - Concepts: [spec.md, architecture.md, confidence.md]
  - Environments:
      - envs/Workspace.md
      - envs/sandboxes.md
      - envs/FileOps.md
      - envs/KeyVault.md
      - envs/CacheFlush.md
      - envs/Watchdog.md
      - envs/Relay.md
      - bfcl.md
      - exams.md
  - Scoring: [evaluating.md, reports.md, llm.md, harbor.md, integrations.md]
  - Training: [learning.md, rl.md, training-models.md]
  - Guarding: [shell.md, confinement.md, hooks.md, undo.md, guard.md, frameworks.md]
  - Extending: [new-env.md, new-sandbox.md, new-family.md]
  - Results: [results.md, measurements.md]
  - Reference: [commands.md, api.md, credits.md]
