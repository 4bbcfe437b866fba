"""A plan's questions as the page asks them, and the answers that their fields stand for."""

from collections.abc import Mapping as Lookup
from dataclasses import dataclass

from event_pipeline.plans.edits import Edits
from event_pipeline.plans.mapping import digest
from event_pipeline.plans.option_labels import ONCE
from event_pipeline.plans.plan import Plan, Question
from event_pipeline.plans.wording import Explained, explained


@dataclass(frozen=True)
class Asked:
    field: str
    question: Question
    choice: str | None
    is_later: bool = False  # the edits raise it, so it is answered on the plan that they lead to
    is_moot: bool = False  # the edits set it aside

    @property
    def words(self) -> Explained:
        return explained(self.question)

    @property
    def has_once_box(self) -> bool:
        """One box then stands for all the options that hold for one file alone."""
        return sum(option.endswith(ONCE) for option in self.question.options) > 1

    @property
    def offered(self) -> list[str]:
        return [option for option in self.question.options if not (self.has_once_box and option.endswith(ONCE))]


def questions_asked(
    plan: Plan, edited: Plan, edits: Edits, form: Lookup[str, str], is_partial: bool = False
) -> list[Asked]:
    """An answer stays a field for as long as its question stands, whatever it does to the rest of the plan."""
    # Where the file is read to have other headers, the form's answers have lapsed.
    has_lapsed = edited.layout != plan.layout and not edits.answers
    answerable = {} if has_lapsed else {question.id: question for question in plan.open_questions}
    standing = {question.id: question for question in edited.questions}
    if is_partial:  # a sample can neither settle nor reword what all the rows have raised
        standing |= {key: question for key, question in answerable.items() if not edits.sets_aside(question)}
    asked = []
    for key, question in (answerable | standing).items():
        if (first := answerable.get(key)) and (question.answer or question.options == first.options):
            shown = question.replace(answer=None, options=first.options)
            asked.append(Asked(_field(question), shown, _answer(first, form), is_moot=key not in standing))
        else:
            asked.append(Asked(_field(question), question, question.answer, is_later=question.answer is None))
    return asked


def answers_from(plan: Plan, form: Lookup[str, str]) -> dict[str, str]:
    answers = {question.id: answer for question in plan.open_questions if (answer := _answer(question, form))}
    if plan.repair:  # it refuses an answer that its edits have made needless
        return {q.id: answers[q.id] for q in plan.open_questions if answers.get(q.id) != q.suggested}
    return answers


def _field(question: Question) -> str:
    return f"answer-{digest(question.id, 10)}"


def _answer(question: Question, form: Lookup[str, str]) -> str | None:
    return answer_in(form, _field(question), question, question.suggested)


def answer_in(form: Lookup[str, str], field: str, question: Question, default: str | None) -> str | None:
    answer = form.get(f"{field}-other", "").strip() or form.get(field) or default
    return answer + ONCE if answer and form.get(f"{field}-once") and answer + ONCE in question.options else answer
