"""The commands that put a candidate into the buffers, or show what that would change."""

import asyncio
from collections.abc import Sequence

from gepa_lsp.editor.items import FileEdits
from gepa_lsp.editor.offers import Offer, name_of, your_edit
from gepa_lsp.editor.review import Diff, Proposal, assumed_bases, diff_of
from gepa_lsp.server.call import Call, Desk
from gepa_lsp.server.documents import path_of
from gepa_lsp.text.diff import hunk_edits
from gepa_lsp.text.plain import joined, printable

_CONFLICTS_NAMED = 3


class _Overtaken(Exception):
    """The user has typed since the diff was made."""


def reviewed(call: Call, offer: Offer) -> Diff:
    """The diff of a candidate, with what the user has changed in it. Raises RewriteError."""
    files = {path: file for file in call.details.files if (path := path_of(file.uri))}
    assumed = assumed_bases(offer) if any(file.base is None for file in files.values()) else {}
    bases = {path: assumed.get(path, "") if file.base is None else file.base for path, file in files.items()}
    return diff_of(offer, {path: Proposal(bases[path], file.text) for path, file in files.items()})


def question(offer: Offer, conflicts: Sequence[str]) -> str:
    named = [*map(your_edit, conflicts[:_CONFLICTS_NAMED])]
    named += [f"{len(conflicts) - len(named):,} more"] * (len(conflicts) > len(named))
    return f"You and {name_of(offer.candidate)} changed the same sentence. Applying it overwrites {joined(named)}."


async def apply(desk: Desk, call: Call) -> bool:
    is_exact = bool(call.details.files) and all(file.base is not None for file in call.details.files)
    try:
        outcome = await (_write(desk, call) if is_exact else _merge(desk, call))
    except _Overtaken:
        return False
    if outcome is None:
        raise call.refusal(
            "The editor did not accept the edit. Check that the file can be written, or use the code action."
        )
    # Without a review, this is the user's only word of what it scored and whether it overwrote an edit.
    if outcome and not desk.client.abilities.diff_view:
        desk.client.tell(outcome)
    return bool(outcome)


async def _write(desk: Desk, call: Call) -> str | None:
    """Each file becomes exactly its text in the diff, or none changes."""

    def edits(call: Call) -> FileEdits:
        live, found = call.view.project.prompt_sources, {}
        for file in call.details.files:
            if (path := path_of(file.uri)) is None or path not in live:
                raise call.refusal(f"{file.uri} is no part of this prompt any more. Open the review again.")
            if live[path] != file.base:
                raise _Overtaken
            found[path] = hunk_edits(live[path], file.text)
        return {path: listed for path, listed in found.items() if listed}

    return "Applied the reviewed text." if await desk.edit("Apply candidate", call, edits) else None


async def _merge(desk: Desk, call: Call) -> str | None:
    """What to tell the user. Empty if they have declined, and None if the editor has."""
    offer = await asyncio.to_thread(call.offer)
    asked, outcome = (await asyncio.to_thread(reviewed, call, offer)).conflicts, ""
    if asked and call.details.keep is None:
        answer = await desk.client.choose(question(offer, asked), ["Keep my edit", "Overwrite it"])
        if answer is None:
            desk.client.tell(f"{question(offer, asked)} Nothing was changed. The code actions offer both ways.")
            return ""
        keep = "mine" if answer == "Keep my edit" else "candidate"
        call = await desk.call(call.view.project.path, call.details.model_copy(update={"keep": keep}))

    def edits(call: Call) -> FileEdits:
        nonlocal outcome
        diff = reviewed(call, offer := call.offer())
        if not set(diff.conflicts) <= set(asked):
            raise call.refusal(f"{question(offer, diff.conflicts)} Nothing was changed.")
        found = {path: listed for path, it in diff.files.items() if (listed := hunk_edits(it.base, it.text))}
        applied = "your version, which has no score" if call.details.files else offer.title
        outcome = f"Applied {applied}." if found else _already(offer)
        if len(found) > 1:
            outcome += f" Save {joined([path.name for path in found])}."
        return found

    return outcome if await desk.edit("Apply candidate", call, edits) else None


async def show_diff(desk: Desk, call: Call) -> dict[str, str] | None:
    offer = await asyncio.to_thread(call.offer)
    if not await asyncio.to_thread(lambda: offer.changes):
        desk.client.tell(_already(offer))
        return None
    notes = filter(None, [offer.title, offer.effect, *offer.warnings, printable(offer.assessment)])
    text = "".join(f"# {note}\n" for note in notes) + printable(offer.diff) + "\n"
    return await desk.show(call.view.project.path, f"candidate-{offer.candidate.index}.diff", text)


def _already(offer: Offer) -> str:
    return f"The prompt already is {name_of(offer.candidate)}{', with your edit' * offer.merged}. {offer.assessment}"
