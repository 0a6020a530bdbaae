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
ON_SERVER = (OPTIMIZE, SHORTEN, EVALUATE, CANCEL, RESUME, APPLY, DRAFT, INIT, PREVIEW, SHOW_DIFF, DISAGREE)

# Carried out by a client that has a diff view of its own.
REVIEW = "gepa.review"
SHOW_REPORT = "gepa.showReport"
