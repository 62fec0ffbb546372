# Jobs run on this machine.
cores: all
scheduler: greedy
# hmmfmri takes its own locks, which a kill releases.
nolock: true
rerun-incomplete: true
# Each job's receipt says what is outdated, so Snakemake needs no record of its own.
rerun-triggers: mtime
drop-metadata: true
