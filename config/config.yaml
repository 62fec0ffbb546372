# yaml-language-server: $schema=../workflow/schemas/config.schema.json
# Every setting with its default, for `hmmfmri run --config` or `snakemake --configfile`.
# Paths are relative to where the command starts. null leaves a setting unset.

# ---- Folders
# fMRIPrep or XCP-D output, or a folder of region tables.
input: path/to/fmriprep
# The folder for the results.
output: out
# participant stops after denoising; group runs all that is missing. (participant|group)
level: group
# A saved model to apply, such as out/group/model-cpd_k-6.
model_dir: null

# ---- Choosing runs
# Only these subjects, with or without sub-.
participant_label: []
# Only these tasks.
task: []
# Only these sessions.
session: []
# Leave out these subjects or runs, as sub-07 or sub-07_run-2, or those in a file.
exclude: []
# The output space to read, if there are several.
space: null
# The res- label to read, if there are several.
resolution: null

# ---- Atlas
# Labels or maps, as a file or from TemplateFlow. Images default to Schaefer 100 in their own space.
# For tables it gives region names and brain pictures. (FILE|NAME)
atlas: null
# Region names, as a table, a list or a colour table.
atlas_labels: null

# ---- Region tables and timing
# Start from region tables under INPUT, such as 'sub-{subject}/series.csv'. The pattern may also
# hold {session}, {task}, {run} and *.
timeseries: null
# Where the regions are, for tables that do not show it. (rows|columns)
regions_in: null
# The dummy scans that were cut from the start of each table.
frames_cut: null
# The repetition time, if the data do not say.
tr: null
# The participants column with each subject's TR.
tr_column: null
# The TR to bring all runs to; unset, the longest.
target_tr: null

# ---- Denoising
# Unset: scrubbing for images, and none for tables. (scrubbing|simple|compcor|none)
denoise: null
# Confounds columns to regress in place of the strategy's.
confounds: []
# Censor frames that move more; 0.5 with scrubbing.
fd_threshold: null
# Leave out runs with more mean framewise displacement.
max_mean_fd: null
# Do not censor spikes and unsteady first frames that are found.
keep_spikes: false
# Remove slower drifts, in place of the strategy's 128 s; 0 keeps all.
high_pass: null
# Remove faster fluctuations.
low_pass: null
# Leave out runs with fewer frames kept.
min_frames: 30
# The share of a region that must hold signal.
min_coverage: 0.5
# What to do with the global signal. (keep|regress)
global_signal: keep
# Z-score each region in each run, centre it, or neither. (run|centre|none)
standardise: run

# ---- Participants table
# The table; unset, INPUT/participants.tsv.
participants: null
# Its column of subject ids.
id_column: participant_id
# Its codes for a missing value, such as -9999.
na_values: []
# Its values that look like such codes, and are real.
real_values: []
# Columns whose numbers are categories.
categorical: []

# ---- Group comparison
# The column with each subject's group.
group_column: null
# The group that others are compared with.
control: null
# Columns to adjust for, besides motion.
covariates: []
# The column with each subject's site.
site_column: null
# The column with mean framewise displacement, for data without confounds.
fd_column: null
# Further columns to test, such as symptoms or sex.
test: []
# Pairs of columns to test, such as group:age.
interactions: []
# The column with an id that twins and siblings share.
family_column: null
# The metrics that p_study corrects over, named in advance; the rest are exploratory.
outcomes: []
# Test the change within subjects. (session|task)
within: null
# Bootstrap draws behind each p value.
draws: 10000
# Cross-validate a patient-or-control classifier.
predict: false

# ---- Models
# The models to fit: cpd, ica, gaussian, segment, supervised.
model: [gaussian, cpd, ica]
# The number of states. Several are each fitted, and compared.
states: [6]
# What the states differ in; auto chooses from the data.
# (auto|activity|connectivity|dynamics|patterns|plain)
setup: auto
# Bins of cpd and supervised; unset, 4 a region or 8 a component.
bins: null
# The components that ica, gaussian and segment see; auto suits the set-up, and none gives them the
# regions. (N|auto|none)
components: auto
# Past frames that ica and segment predict from; unset, by the set-up.
lags: null
# The form of gaussian's covariances; unset, by the set-up. (full|diag|tied|spherical)
covariance_type: null
# Let gaussian's states differ in covariance only.
zero_mean: false
# The distribution of segment's visit lengths. (negative-binomial|poisson|nonparametric|geometric)
duration: negative-binomial
# Starts to search among; unset, each model's full search.
restarts: null
# The seed of everything random.
seed: 0

# ---- Further outputs
# Write each subject's own state maps as images too.
subject_maps: false

# ---- Labels from events
# The events column that holds the labels.
label_column: trial_type
# The label of frames outside all events.
baseline_label: null
# The lag from an event to its signal.
label_delay: 5.0
