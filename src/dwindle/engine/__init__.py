"""The compiled core that every learner and every way to run shares. See docs/architecture.md."""
