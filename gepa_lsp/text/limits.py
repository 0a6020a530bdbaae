"""The stated limits on users' files. Past one, a file is refused at once with a message that names it."""

MAX_PROMPT_CHARACTERS = 1_000_000
MAX_PROMPT_TAGS = 10_000
MAX_RENDERED_CHARACTERS = 20_000_000
MAX_RENDER_STEPS = 1_000_000
MAX_CONFIG_BYTES = 1_000_000
MAX_DATASET_BYTES = 256_000_000
MAX_ROWS = 1_000_000
# Of YAML and JSON values, template blocks and partials.
MAX_NESTING = 50
TOO_DEEP = f"Values are nested past the limit of {MAX_NESTING} levels. Flatten them."
# What the aliases of one YAML file may add to it, when written out.
MAX_ALIAS_CHARACTERS = 20_000_000
