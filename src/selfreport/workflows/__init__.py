"""The public jobs: settings in, studies run, report written."""
