"""The `hmmfmri` command: options, then validated settings, then Snakemake."""
