"""NIfTI and CIFTI files, and atlases."""
