"""The `tb-ckpt` command: thin commands on the same engine as the tab."""
