"""The harness that runs a stage, and a folder for each product feature."""
