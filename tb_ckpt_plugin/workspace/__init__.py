"""Caches, jobs and executors: what the server and the command both stand on."""
