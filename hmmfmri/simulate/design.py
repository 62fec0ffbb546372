"""What the demo's cohort is made of: its regions, its states and its planted difference."""

SPACE = "MNI152NLin2009cAsym"
ATLAS_FILE = f"tpl-{SPACE}_atlas-Demo_dseg.nii.gz"
TRUTH_FILE = "truth.json"

N_SUBJECTS = 20
N_FRAMES = 400
TR = 2.0

# The centre of each region in the right hemisphere, in MNI millimetres; the left mirrors it.
NETWORKS = {
    "Visual": {"Medial": (10, -82, 6), "Lateral": (38, -78, -4)},
    "Somatomotor": {"Dorsal": (26, -24, 62), "Ventral": (54, -14, 20)},
    "DorsalAttention": {"Parietal": (28, -58, 54), "Frontal": (28, 0, 56)},
    "Salience": {"Insula": (40, 14, 0), "Cingulate": (8, 18, 38)},
    "Frontoparietal": {"Frontal": (42, 36, 22), "Parietal": (52, -46, 42)},
    "Default": {"Prefrontal": (8, 54, 6), "Precuneus": (8, -54, 30)},
}

# Each state's mean activity in the networks above. Rows sum to zero: none is the global signal.
STATES = {
    "default": (0.5, -0.7, -0.7, -0.7, 0.6, 1.0),
    "executive": (-0.7, -0.7, 0.6, 0.5, 1.0, -0.7),
    "visual": (1.0, 0.5, 0.6, -0.7, -0.7, -0.7),
    "motor": (-0.7, 1.0, -0.7, 0.8, -0.7, 0.3),
}
# Its connectivity: networks of one sign fluctuate together, and against those of the other.
COUPLINGS = {
    "default": (1, 1, -1, -1, 0, 0),
    "executive": (0, 0, 1, -1, 1, -1),
    "visual": (1, -1, 0, 0, 1, -1),
    "motor": (1, -1, -1, 1, 0, 0),
}

# The size of the activity that has no states, before the haemodynamic response smooths it: a global
# signal, each network's own, patterns that all subjects share or that only one has, and each
# region's own. Together they hold several times the states' variance, as in real BOLD.
BACKGROUND = {"global": 2.0, "networks": 0.3, "shared": 0.6, "own": 0.4, "local": 0.5}
SUBJECT_SPREAD = 0.3  # the SD across subjects of the logarithm of each source's size

# Short, as the denoising's high-pass filter flattens long visits.
VISIT_SECONDS = 10.0
PLANTED_STATE = "default"
PLANTED_RATIO = 2.0  # patients' visits to that state last this much longer
