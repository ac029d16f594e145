"""PCCT, the published method of finding categories."""
