"""HTML: a study's report, and how studies and agents look in a notebook."""

from dwindle.report.pages import agent_html, study_html, write_report

__all__ = ["agent_html", "study_html", "write_report"]
