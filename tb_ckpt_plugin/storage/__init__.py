"""Local and remote files, byte ranges and checksums."""
