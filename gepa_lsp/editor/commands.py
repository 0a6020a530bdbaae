"""The names of the commands. The server needs them before it has loaded anything else."""

OPTIMIZE = "gepa.optimize"
SHORTEN = "gepa.shorten"
EVALUATE = "gepa.evaluate"
CANCEL = "gepa.cancel"
RESUME = "gepa.resume"
APPLY = "gepa.apply"
DRAFT = "gepa.draft"
INIT = "gepa.init"
PREVIEW = "gepa.preview"
SHOW_DIFF = "gepa.showDiff"
DISAGREE = "gepa.disagree"
COMPARE = "gepa.compare"
SET_UP = "gepa.setUp"
STARTS_A_RUN = (OPTIMIZE, SHORTEN, EVALUATE, DRAFT, RESUME)
ON_SERVER = (*STARTS_A_RUN, CANCEL, APPLY, INIT, SET_UP, PREVIEW, SHOW_DIFF, DISAGREE, COMPARE)

# Carried out by a client that has a diff view of its own.
REVIEW = "gepa.review"
SHOW_REPORT = "gepa.showReport"
