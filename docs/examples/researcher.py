"""A job of several steps. Each is judged on its own, and the report is as sure as the weakest."""

from revgate_agents import Agent, Evidence, Policy, Prediction, on_confidence, tool
from revgate_agents.confidence import from_self_consistency

SOURCES = {
    "wiki": {"owner": "payments", "region": "Dublin", "retention": "30 days"},
    "runbook": {"owner": "payments", "region": "Frankfurt", "retention": "90 days"},
    "config": {"owner": "payments", "region": "Frankfurt", "retention": "1 year"},
    "invoice": {"region": "Frankfurt"},
}


class Researcher(Agent):
    policy = Policy(max_steps=20, require_evidence=True)

    @tool
    def read(self, source: str, topic: str) -> Evidence:
        return Evidence(source, SOURCES[source].get(topic, "unknown"))

    def weigh(self, topic: str, found: list[Evidence]) -> Prediction[tuple[str, str]]:
        answers = [evidence.excerpt for evidence in found]
        commonest = max(answers, key=answers.count)
        return Prediction((topic, commonest), from_self_consistency(answers), found)

    def goal(self, topics: list[str]) -> Prediction[dict[str, str]]:
        report: Prediction[dict[str, str]] = Prediction({}, 1.0)
        for topic in topics:
            first = [self.read(source, topic) for source in ("wiki", "runbook")]
            step = self.resolve(self.weigh(topic, first))
            report = report.then(report.value | dict([step.value]), step.confidence, step.evidence)
        return report

    @on_confidence(below=0.7)
    def read_another(self, step: Prediction[tuple[str, str]]) -> Prediction[tuple[str, str]] | None:
        unread = [s for s in SOURCES if s not in {found.source for found in step.evidence}]
        if not unread:
            return None
        return self.weigh(step.value[0], [*step.evidence, self.read(unread[0], step.value[0])])


if __name__ == "__main__":
    for topics in (["owner", "region"], ["owner", "retention"]):
        result = Researcher().run(topics)
        print("stopped at" if result.escalated else "found", result.value, result.confidence)
