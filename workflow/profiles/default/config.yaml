# Jobs run on this machine.
cores: all
scheduler: greedy
# hmmfmri takes its own locks, which a kill releases.
nolock: true
rerun-incomplete: true
# A declared output stands for all that its job wrote, so its checksum proves nothing.
max-checksum-file-size: 0
