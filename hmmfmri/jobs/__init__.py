"""What stands between Snakemake's rules and the steps: job lists, locks and bookkeeping."""
