"""From voxels to the arrays that models see."""
