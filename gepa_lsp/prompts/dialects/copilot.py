"""Prompt files for Copilot chat, `.prompt.md`: Markdown with `${input:name}` and the editor's variables."""

import re

from gepa_lsp.prompts import front_matter, model_settings
from gepa_lsp.prompts.body import Part
from gepa_lsp.prompts.document import Document
from gepa_lsp.prompts.model import Reading, Settings
from gepa_lsp.prompts.syntax.literal import substituting

_PLACEHOLDER = re.compile(
    r"\$\{(?:input:|(?=(?:selection|selectedText|file|fileBasename|fileDirname|fileBasenameNoExtension"
    r"|workspaceFolder|workspaceFolderBasename)\}))(?P<name>[\w-]++)(?::[^{}\n]*+)?\}"
)


def read(document: Document) -> Reading:
    fields, start = front_matter.read(document)
    fields.skip("name", "description", "argument-hint")
    settings = model_settings.with_tools(Settings(), fields, "tools")
    fields.warn("model", "is Copilot's name for a model. Set `[task] model` in gepa.toml.")
    for key in ("mode", "agent"):
        fields.warn(key, "is not honoured: the prompt is sent without Copilot's own instructions and workspace.")
    fields.finish()
    passage = document.passage(start)
    template = substituting(passage, _PLACEHOLDER, "`${input:name}` counts as a placeholder.")
    return Reading([Part(passage, template)], settings)
