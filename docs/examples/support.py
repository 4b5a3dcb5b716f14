"""Support with escalation: answer if sure, search further if not, and else fetch a person."""

from revgate_agents import Agent, Evidence, Policy, Prediction, on_confidence, tool
from revgate_agents.confidence import best_matching_evidence, naive_lexical_overlap

FAQ = [
    Evidence("faq/password", "To reset your password, choose Forgot password when you sign in."),
    Evidence("faq/refunds", "A refund takes five working days."),
]
ARCHIVE = [Evidence("tickets/881", "To export your invoices, open Billing and choose Export.")]


class Support(Agent):
    policy = Policy(max_steps=4, require_evidence=True)

    @tool
    def search(self, articles: list[Evidence]) -> Prediction[str]:
        found = best_matching_evidence(self.question, articles)
        if found is None:
            return Prediction("I found nothing.", 0.0)
        return Prediction(found.excerpt, naive_lexical_overlap(self.question, found), [found])

    def goal(self, question: str) -> Prediction[str]:
        self.question, self.searched_archive = question, False
        return self.search(FAQ)

    @on_confidence(below=0.7)
    def search_further(self, prediction: Prediction[str]) -> Prediction[str] | None:
        if self.searched_archive:
            return None
        self.searched_archive = True
        return self.search(FAQ + ARCHIVE)

    @on_confidence(below=0.2)
    def fetch_a_person(self, prediction: Prediction[str]) -> None:
        return None


if __name__ == "__main__":
    for question in ("reset your password", "export your invoices", "Is my data sold?"):
        answer = Support().run(question)
        print(question, "->", "a person will answer" if answer.escalated else answer.value)
