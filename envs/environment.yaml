# conda env create --file envs/environment.yaml
name: hmmfmri
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      # Paths are relative to this file.
      - --constraint constraints.txt
      - ..[slurm]
