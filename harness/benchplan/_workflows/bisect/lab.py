"""Answers the search's questions with real builds and launches."""

from __future__ import annotations

from collections.abc import Callable
from typing import IO, Protocol

from msgspec.structs import replace

from benchplan._base.digests import value_digest
from benchplan._model.case import Case
from benchplan._model.codec import encode
from benchplan._model.report import Report
from benchplan._workflows.bisect.builds import Builds
from benchplan._workflows.bisect.cases import answer_to, case_for
from benchplan._workflows.bisect.journal import Journal
from benchplan._workflows.bisect.questions import Answer, Built, Question
from benchplan._workflows.commits.git import short
from benchplan._workflows.commits.store import NotBuiltError
from benchplan._workflows.commits.taken import Taken

_VERDICTS = {
    ("timing", "same"): "no slower",
    ("timing", "inconclusive"): "cannot tell yet",
    ("outputs", "same"): "runs, and no output is wrong",
}


class Run(Protocol):
    def __call__(self, case: Case, old: Taken, new: Taken, log: IO[str]) -> list[Report]:
        """Runs every shard afresh. Raises InputError for a fault that is not the commits'."""


class CaseLab:
    """A `Lab` for one case."""

    def __init__(
        self,
        case: Case,
        builds: Builds,
        run: Run,
        journal: Journal,
        log: IO[str],
        say: Callable[[str], None],
    ) -> None:
        self._case, self._builds, self._run = case, builds, run
        self._journal, self._log, self._say = journal, log, say
        self._built: dict[str, Built] = {}
        self._taken: dict[str, Taken] = {}

    def build(self, commit: str) -> Built:
        if commit not in self._built:
            try:
                self._taken[commit] = self._builds.take(commit, self._log)
                self._built[commit] = Built(self._builds.digest(self._taken[commit]))
            except NotBuiltError as error:
                self._built[commit] = Built(problem=str(error))
        return self._built[commit]

    def ask(self, question: Question) -> Answer:
        builds = self.build(question.old).digest, self.build(question.new).digest
        key = value_digest(encode(replace(question, old=builds[0], new=builds[1])))
        answer = self._journal.recall(key)
        cost = "measured earlier"
        if answer is None:
            sides = self._taken[question.old], self._taken[question.new]
            reports = self._run(case_for(question, self._case), *sides, self._log)
            answer = answer_to(question, reports)
            cost = f"{answer.launches} launch{'' if answer.launches == 1 else 'es'}"
            # The machine may have been at fault, so the next run tries such a commit again.
            if answer.verdict != "broken":
                self._journal.add(key, answer)
        self._say(f"  {_subject(question)}: {_words(question, answer)} ({cost})")
        return answer


def _subject(question: Question) -> str:
    new = short(question.new)
    return f"{new} against {short(question.old)}" if question.about == "timing" else new


def _words(question: Question, answer: Answer) -> str:
    if answer.slowed:
        return f"{answer.slowed[0].words} in {answer.slowed[0].title}"
    return _VERDICTS.get((question.about, answer.verdict), answer.reason)
