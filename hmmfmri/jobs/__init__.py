"""What stands between Snakemake's rules and the steps: the jobs, their receipts and the locks."""
