"""All compiled code. A change to any file here recompiles every kernel."""
