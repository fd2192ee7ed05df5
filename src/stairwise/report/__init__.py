"""Pictures and pages for people: a plan's coverage, a dataset's contents, and the report on trials."""
