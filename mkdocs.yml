site_name: Wattathlon
strict: true
use_directory_urls: false  # So that the pages open from a folder, with no server.
theme:
  name: readthedocs
  highlightjs: false  # It would come from another host.
  navigation_depth: 2
extra_css: [manual.css]
hooks: [docs/home_page.py]
exclude_docs: |
  *.py
  __pycache__/
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Wattathlon: index.md
  - install.md
  - Tasks:
      - record.md
      - platforms.md
      - logs.md
      - comparing.md
      - rerun.md
      - publishing.md
      - launching.md
      - plugins.md
  - Results:
      - report.md
      - notebook.md
      - recipes.md
  - What to run:
      - studies.md
      - llm.md
      - endpoint.md
      - training.md
      - primitives.md
      - devices.md
      - systems.md
      - public.md
      - projection.md
  - How it measures:
      - method.md
      - meters.md
      - meter-checks.md
      - readers.md
  - Reference:
      - config.md
      - formats.md
      - archives.md
      - merging.md
      - support.md
      - limits.md
      - performance.md
      - development.md
