"""One function for each job, with its configuration. The command line and the Python API both call these."""
