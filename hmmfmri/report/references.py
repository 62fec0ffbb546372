"""What the methods paragraph can cite. A reference is listed if its key stands in the paragraph."""

import re

_REFERENCES = {
    "Anandkumar et al., 2014": "Anandkumar A, Ge R, Hsu D, Kakade SM, Telgarsky M (2014). Tensor "
    "decompositions for learning latent variable models. Journal of Machine Learning Research 15, "
    "2773-2832.",
    "Cameron et al., 2008": "Cameron AC, Gelbach JB, Miller DL (2008). Bootstrap-based "
    "improvements for inference with clustered errors. Review of Economics and Statistics 90(3), "
    "414-427.",
    "Craddock et al., 2013": "Craddock C, Sikka S, Cheung B, et al. (2013). Towards automated "
    "analysis of connectomes: the Configurable Pipeline for the Analysis of Connectomes. Frontiers "
    "in Neuroinformatics, conference abstract.",
    "Dadi et al., 2020": "Dadi K, Varoquaux G, Machlouzarides-Shalit A, et al. (2020). Fine-grain "
    "atlases of functional modes for fMRI analysis. NeuroImage 221, 117126.",
    "Desikan et al., 2006": "Desikan RS, Ségonne F, Fischl B, et al. (2006). An automated labeling "
    "system for subdividing the human cerebral cortex on MRI scans into gyral based regions of "
    "interest. NeuroImage 31(3), 968-980.",
    "Esteban et al., 2019": "Esteban O, Markiewicz CJ, Blair RW, et al. (2019). fMRIPrep: a robust "
    "preprocessing pipeline for functional MRI. Nature Methods 16(1), 111-116.",
    "Glasser et al., 2016": "Glasser MF, Coalson TS, Robinson EC, et al. (2016). A multi-modal "
    "parcellation of human cerebral cortex. Nature 536, 171-178.",
    "Gordon et al., 2016": "Gordon EM, Laumann TO, Adeyemo B, et al. (2016). Generation and "
    "evaluation of a cortical area parcellation from resting-state correlations. Cerebral Cortex "
    "26(1), 288-303.",
    "Hemerik et al., 2020": "Hemerik J, Goeman JJ, Finos L (2020). Robust testing in generalized "
    "linear models by sign flipping score contributions. Journal of the Royal Statistical Society "
    "B 82(3), 841-864.",
    "Mehta et al., 2024": "Mehta K, Salo T, Madison TJ, et al. (2024). XCP-D: a robust pipeline "
    "for the post-processing of fMRI data. Imaging Neuroscience 2, 1-26.",
    "Seitzman et al., 2020": "Seitzman BA, Gratton C, Marek S, et al. (2020). A set of "
    "functionally-defined brain regions with improved representation of the subcortex and "
    "cerebellum. NeuroImage 206, 116290.",
    "Shen et al., 2013": "Shen X, Tokoglu F, Papademetris X, Constable RT (2013). Groupwise "
    "whole-brain parcellation from resting-state fMRI data for network node identification. "
    "NeuroImage 82, 403-415.",
    "Tian et al., 2020": "Tian Y, Margulies DS, Breakspear M, Zalesky A (2020). Topographic "
    "organization of the human subcortex unveiled with functional connectivity gradients. Nature "
    "Neuroscience 23(11), 1421-1432.",
    "Tzourio-Mazoyer et al., 2002": "Tzourio-Mazoyer N, Landeau B, Papathanassiou D, et al. "
    "(2002). Automated anatomical labeling of activations in SPM using a macroscopic anatomical "
    "parcellation of the MNI MRI single-subject brain. NeuroImage 15(1), 273-289.",
    "Varoquaux et al., 2010": "Varoquaux G, Baronnet F, Kleinschmidt A, Fillard P, Thirion B "
    "(2010). Detection of brain functional-connectivity difference in post-stroke patients using "
    "group-level covariance modeling. MICCAI 2010, 200-208.",
    "Waller et al., 2022": "Waller L, Erk S, Pozzi E, et al. (2022). ENIGMA HALFpipe: interactive, "
    "reproducible, and efficient analysis for resting-state and task-based fMRI data. Human Brain "
    "Mapping 43(9), 2727-2742.",
    "Wang et al., 2025": "Wang HT, Gau R, Clarke N, Dessain Q, Bellec L (2025). Giga Connectome: a "
    "BIDS-app for time series and functional connectome extraction. Journal of Open Source "
    "Software 10(110), 7061.",
    "Behzadi et al., 2007": "Behzadi Y, Restom K, Liau J, Liu TT (2007). A component based noise "
    "correction method (CompCor) for BOLD and perfusion based fMRI. NeuroImage 37(1), 90-101.",
    "Davidson and Flachaire, 2008": "Davidson R, Flachaire E (2008). The wild bootstrap, tamed at "
    "last. Journal of Econometrics 146(1), 162-169.",
    "Kossaifi et al., 2019": "Kossaifi J, Panagakis Y, Anandkumar A, Pantic M (2019). TensorLy: "
    "tensor learning in Python. Journal of Machine Learning Research 20(26), 1-6.",
    "MacKinnon and White, 1985": "MacKinnon JG, White H (1985). Some heteroskedasticity-consistent "
    "covariance matrix estimators with improved finite sample properties. Journal of Econometrics "
    "29(3), 305-325.",
    "Mölder et al., 2021": "Mölder F, Jablonski KP, Letcher B, et al. (2021). Sustainable data "
    "analysis with Snakemake. F1000Research 10, 33.",
    "Penny et al., 2000": "Penny WD, Everson RM, Roberts SJ (2000). Hidden Markov independent "
    "component analysis. In Girolami M (ed.), Advances in Independent Component Analysis. "
    "Springer. doi:10.1007/978-1-4471-0443-8_1",
    "Power et al., 2012": "Power JD, Barnes KA, Snyder AZ, Schlaggar BL, Petersen SE (2012). "
    "Spurious but systematic correlations in functional connectivity MRI networks arise from "
    "subject motion. NeuroImage 59(3), 2142-2154.",
    "Prichard and Theiler, 1994": "Prichard D, Theiler J (1994). Generating surrogate data for "
    "time series with several simultaneously measured variables. Physical Review Letters 73(7), "
    "951-954.",
    "Rabiner, 1989": "Rabiner LR (1989). A tutorial on hidden Markov models and selected "
    "applications in speech recognition. Proceedings of the IEEE 77(2), 257-286.",
    "Schaefer et al., 2018": "Schaefer A, Kong R, Gordon EM, et al. (2018). Local-global "
    "parcellation of the human cerebral cortex from intrinsic functional connectivity MRI. "
    "Cerebral Cortex 28(9), 3095-3114.",
    "Vidaurre et al., 2017": "Vidaurre D, Smith SM, Woolrich MW (2017). Brain network dynamics "
    "are hierarchically organized in time. PNAS 114(48), 12827-12832.",
    "Westfall and Young, 1993": "Westfall PH, Young SS (1993). Resampling-Based Multiple Testing: "
    "Examples and Methods for p-Value Adjustment. Wiley.",
    "Yu, 2010": "Yu SZ (2010). Hidden semi-Markov models. Artificial Intelligence 174(2), 215-243.",
}
# By a word in the name of a tool or of an atlas.
_CREDITS = {
    "fmriprep": "Esteban et al., 2019",
    "xcp": "Mehta et al., 2024",
    "halfpipe": "Waller et al., 2022",
    "c-?pac": "Craddock et al., 2013",
    "giga": "Wang et al., 2025",
    "schaefer": "Schaefer et al., 2018",
    "tian": "Tian et al., 2020",
    "glasser|hcp-?mmp": "Glasser et al., 2016",
    "gordon": "Gordon et al., 2016",
    "harvard-?oxford|ho|hoc|hocpal?|hospa": "Desikan et al., 2006",
    "aal": "Tzourio-Mazoyer et al., 2002",
    "shen": "Shen et al., 2013",
    "difumo": "Dadi et al., 2020",
}


def credit(name: str) -> str:
    """What to cite after a tool's or an atlas' name, in brackets; nothing for an unknown one."""
    found = [
        key
        for words, key in _CREDITS.items()
        if re.search(rf"(?<![a-z])({words})(?![a-z])", name.lower())
    ]
    return f" ({'; '.join(found)})" if found else ""


def cited(paragraph: str) -> list[str]:
    return sorted(text for key, text in _REFERENCES.items() if key in paragraph)
