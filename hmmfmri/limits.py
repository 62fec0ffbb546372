"""The largest inputs accepted, set well above real use."""

MAX_VOXELS = 100_000_000  # in one volume; a whole head at 0.5 mm has about 70 million
MAX_FRAMES = 100_000  # in one run of the pipeline; the Python API has no such limit
MAX_REGIONS = 5_000
MAX_STATES = 100
MAX_TABLE_BYTES = 1_000_000_000  # of one table or sidecar
TR_RANGE = (0.01, 30.0)  # seconds; beyond it, the value is in other units
MOST_DRAWS = 999  # of the tests of patterns and timing; nobody reports a p under 0.001
MAX_BINS = 255  # symbols are stored as bytes, and one value marks a missing one
