"""Every module here is a suite: its ``run(settings)`` measures and writes tables."""
