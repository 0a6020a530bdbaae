from random import Random

from gepa_lsp.engine.events import Step
from tests.engine.toy import Toy, current_text, fenced

SKILLS = {"x": {0, 1, 2}, "y": {3, 4, 5, 6}}


def by_skills(texts, split, row):
    """Each skill solves its own validation rows. Training rewards one skill, so no mutation finds both."""
    skills = {skill for skill in SKILLS if any(skill in text for text in texts.values())}
    if split == "train":
        return 0.5 * bool(skills)
    return row in set().union(*(SKILLS[skill] for skill in skills)) or (row == 7 and not skills)


def specialists(combined="x y"):
    skills = iter("xy" * 50)

    def reply(request):
        if request.startswith("Two versions"):
            return fenced(combined)
        return fenced(next(skills) if current_text(request) == "seed" else "")

    return Toy(by_skills, reply, val=8)


def merges(toy):
    return [event for event in (*toy.pool, *toy.rejected) if len(event.parents) == 2]


def test_merge_is_off_by_default():
    toy = specialists().run()
    assert (len(toy.pool), merges(toy)) == (3, [])


def test_one_component_is_combined_by_the_reflection_model():
    toy = specialists().run(use_merge=True)
    [merged] = merges(toy)
    assert (merged.texts, merged.parents, merged.mean) == ({"system": "x y"}, (2, 1), 7 / 8)
    tested = [row for texts, _, row in toy.calls if texts == ("x y",)][:5]
    assert [len(SKILLS[skill].intersection(tested)) for skill in "yx"] == [3, 2]


def test_a_merge_that_only_ties_a_parent_costs_five_calls():
    toy = specialists(combined="only y").run(use_merge=True)
    assert [event.reason for event in merges(toy)] == ["merge"]
    assert sum(texts == ("only y",) for texts, _, _ in toy.calls) == 5


def test_a_combined_text_is_guarded_like_any_other():
    toy = specialists(combined="x and y, at length").run(use_merge=True, max_length=10)
    assert [event.reason for event in merges(toy)] == ["guard"]


def test_several_components_come_from_whichever_parent_changed_them():
    toy = Toy(by_skills, lambda request: fenced({"a": "x", "b": "y"}.get(current_text(request), "")), val=8)
    toy.run({"first": "a", "second": "b"}, use_merge=True)
    assert merges(toy)[0].texts == {"first": "x", "second": "y"}
    assert not any(request.startswith("Two versions") for request in toy.requests)


def test_a_candidate_is_never_merged_with_its_ancestor():
    def score(texts, split, row):
        marks = texts["system"].count("+")
        return marks / 100 if split == "train" else (marks + 1) / 100 + (row == marks)

    toy = Toy(score, val=8).run(use_merge=True, candidate_selection_strategy="current_best")
    assert len(toy.pool[-1].frontier) > 2
    assert merges(toy) == []


def test_max_merge_invocations():
    def attempts(limit):
        toy = Toy(lambda *at: Random(str(at)).random(), lambda request: fenced(Random(request).random()), train=30)
        toy.run(max_metric_calls=1000, use_merge=True, max_merge_invocations=limit)
        return [step.phase for step in toy.seen(Step)].count("merge")

    assert attempts(100) > 5
    assert [attempts(limit) for limit in (0, 2, 5)] == [0, 2, 5]
