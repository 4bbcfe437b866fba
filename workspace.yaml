load_from:
  # The review links use this location's default name, which is the module's.
  - python_module: event_pipeline.definitions
