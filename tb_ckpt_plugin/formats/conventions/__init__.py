"""Habits that several formats share: shards, roles, optimizer slots, steps and trainer files."""
