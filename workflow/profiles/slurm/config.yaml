# Jobs are submitted with sbatch. Copy this folder to add an account or a partition:
#   default-resources:
#     slurm_account: my_lab
#     slurm_partition: short
executor: slurm
jobs: 100
cores: 8  # the most for one job
scheduler: greedy
group-components:
  images: 40  # images in one job
retries: 2  # each with twice the memory and time
latency-wait: 60
slurm-init-seconds-before-status-checks: 10
