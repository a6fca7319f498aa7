from servers import experiment  # noqa: F401
